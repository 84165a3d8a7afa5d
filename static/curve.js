// A test's chart: its sizes against the expected band. Rows are added as they arrive over the run's websocket.
import { draw } from "./charts.js";

const METRICS = {
  busbw_gb_s: { name: "Bus bandwidth", unit: "GB/s", axis: { rangemode: "tozero" } },
  algbw_gb_s: { name: "Algorithm bandwidth", unit: "GB/s", axis: { rangemode: "tozero" } },
  time_us: { name: "Latency", unit: "µs", axis: { type: "log", dtick: 1 } },
};
const card = document.getElementById("curve");
const arrived = new Map();
let scheduled = false;

function sizeText(bytes) {
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${Number((bytes / 1024 ** power).toPrecision(4))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function band(points) {
  const edge = (column) => ({
    x: points.map(([size]) => size),
    y: points.map((point) => point[column]),
    mode: "lines",
    hoverinfo: "skip",
    legendgroup: "band",
  });
  const fill = { fill: "tonexty", fillcolor: "rgba(47, 179, 68, .18)", line: { color: "#2fb344", width: 1 } };
  return [{ ...edge(1), showlegend: false, line: { width: 0 } }, { ...edge(2), ...fill, name: "Expected" }];
}

function render() {
  scheduled = false;
  const stored = JSON.parse(document.getElementById("curve-data").textContent);
  const running = "running" in document.getElementById("run").dataset;
  const bySize = new Map([...stored.sizes.map((row) => [row.size_bytes, row]), ...(running ? arrived : [])]);
  const rows = [...bySize.values()].sort((a, b) => a.size_bytes - b.size_bytes);
  card.hidden = !rows.length && !running;
  if (card.hidden || !(rows.length || stored.band.length)) return;

  const key = card.querySelector("[name=metric]:checked").value;
  const { name, unit, axis } = METRICS[key];
  const measured = {
    name: "Measured",
    mode: "lines+markers",
    line: { color: "#2b8ae6" },
    x: rows.map((row) => row.size_bytes),
    y: rows.map((row) => row[key]),
    text: rows.map((row) => sizeText(row.size_bytes)),
    hovertemplate: `%{y:,} ${unit} at %{text}<extra></extra>`,
  };
  const references = key === "busbw_gb_s" && stored.band.length ? band(stored.band) : [];
  if (key === "busbw_gb_s" && stored.baseline) {
    const line = { dash: "dot", color: "#868e96" };
    references.push({ name: "Baseline's peak", mode: "lines", line, x: measured.x, y: rows.map(() => stored.baseline) });
  }
  const layout = { xaxis: stored.xaxis, yaxis: { ...axis, title: { text: `${name} (${unit})` } }, showlegend: true };
  draw(card.querySelector(".chart"), { data: [...references, measured], layout });
}

function schedule() {
  if (!scheduled) setTimeout(render, 30);
  scheduled = true;
}

document.addEventListener("run:sizes", ({ detail: rows }) => {
  for (const row of rows) if (row.size_bytes) arrived.set(row.size_bytes, row);
  schedule();
});
card.addEventListener("change", schedule);
document.addEventListener("htmx:load", schedule);
document.addEventListener("DOMContentLoaded", schedule);
