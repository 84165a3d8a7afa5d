"""What the largest row gives away about a run whose log names no collective or lists no ranks."""

from clusterhub.nccl.logs.table import Row

_PRINTED_PRECISION = 0.005


def infer_collective(row: Row) -> str | None:
    """None where two collectives print alike, as all_gather and alltoall do when values are not checked."""
    first, second = row.size.out_of_place, row.size.in_place
    checked = first is not None and first.wrong is not None
    skips_in_place_check = checked and second is not None and second.wrong is None
    if _shares(row) > 1:
        if row.rooted:
            return None
        if row.reduces:
            return "reduce_scatter"
        return "alltoall" if skips_in_place_check else "all_gather" if checked else None
    if row.rooted:
        return "reduce" if row.reduces else "broadcast"
    if skips_in_place_check:
        return "sendrecv"
    above_algbw = row.size.busbw_gb_s > 1.2 * row.size.algbw_gb_s
    return "all_reduce" if row.reduces and (checked or above_algbw) else None


def infer_ranks(row: Row) -> int | None:
    if _shares(row) > 1:
        return _shares(row)
    algbw, busbw = row.size.algbw_gb_s, row.size.busbw_gb_s
    if infer_collective(row) != "all_reduce" or algbw < 1 or busbw + 3 * _PRINTED_PRECISION >= 2 * algbw:
        return None
    # busbw = algbw x 2(n-1)/n, which tells n only while the printed digits leave one answer.
    answers = {round(2 * algbw / (2 * algbw - busbw + error * _PRINTED_PRECISION)) for error in (-3, 3)}
    return (answers.pop() or None) if len(answers) == 1 else None


def _shares(row: Row) -> int:
    return round(row.size.size_bytes / row.elements_bytes) if row.elements_bytes else 0
