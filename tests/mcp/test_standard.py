"""Holds every tool to one standard, and its schemas and reference page to their snapshots."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest

from clusterhub.mcp.prompts import PROMPTS
from clusterhub.mcp.server import all_tools
from tests.hub import ROOT
from tests.mcp.reference import reference

TOOLS = all_tools()
TOPICS = {
    "preconditions": r"\bNeeds\b",
    "side effects": r"[Cc]hanges|[Rr]ead-only|[Tt]akes the|Only reads|stay out|Ends|Stores|[Ww]rites|Excludes|Replaces",
    "cost": r"[Ff]ree\b|[Cc]osts?\b",
    "duration": r"[Ii]nstant|second|minute",
    "retry": r"retry",
    "next tool": r"Next: ",
}


def matches_snapshot(path, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text)
    return path.read_text() == text


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_meets_the_standard(name):
    tool = TOOLS[name].definition
    hints = tool.annotations
    assert None not in (hints.read_only_hint, hints.destructive_hint, hints.idempotent_hint, hints.open_world_hint)
    assert not (hints.read_only_hint and hints.destructive_hint)
    assert [topic for topic, words in TOPICS.items() if not re.search(words, tool.description)] == []
    assert tool.output_schema["type"] == "object" and tool.input_schema["additionalProperties"] is False

    arguments = tool.input_schema["properties"]
    assert {"workspace", "environment"} <= arguments.keys()
    optional = arguments.keys() - set(tool.input_schema.get("required", []))
    assert [each for each in arguments if not arguments[each].get("description")] == []
    assert [each for each in optional if "efault" not in arguments[each]["description"]] == []


def test_no_description_is_copied_to_an_argument_of_another_name():
    names = defaultdict(set)
    for tool in TOOLS.values():
        for name, field in tool.definition.input_schema["properties"].items():
            names[field["description"]].add(name)
    assert [text for text in names if len(names[text]) > 1] == []


def test_descriptions_and_prompts_point_only_to_tools_that_exist():
    texts = [tool.description for tool in TOOLS.values()] + [prompt.text for prompt in PROMPTS.values()]
    mentioned = set(re.findall(r"\b(?:get|list|run|find|compute|explain|cancel|collect|set)_\w+", " ".join(texts)))
    assert mentioned - TOOLS.keys() == {"run_id"}  # A field.


def test_the_schemas_change_only_on_purpose():
    """One line a tool, without the prose, which the reference page shows."""

    def bare(value):
        if isinstance(value, dict):
            return {
                key: bare(item) for key, item in value.items() if not (key == "description" and isinstance(item, str))
            }
        return [bare(item) for item in value] if isinstance(value, list) else value

    lines = [json.dumps(bare(tool.definition.model_dump(exclude_none=True)), sort_keys=True) for tool in TOOLS.values()]
    assert matches_snapshot(Path(__file__).with_name("schemas.jsonl"), "\n".join(lines) + "\n"), "See docs/mcp-tools.md"


def test_the_reference_page_is_current():
    assert matches_snapshot(ROOT / "docs/mcp-tools.md", reference(TOOLS.values())), (
        "Its first lines say how to update it"
    )


def test_the_list_of_tools_stays_small():
    listed = [tool.definition.model_dump_json(exclude_none=True, by_alias=True) for tool in TOOLS.values()]
    assert len("".join(listed)) < 125_000
