// Follows a run that is under way. Each of its events, from the first, becomes a `run:KIND` event on the document.
import { refresh } from "./live.js";
import { listen } from "./socket.js";

const LOG_CHARACTERS = 100_000;
const run = document.getElementById("run").dataset;
const log = document.getElementById("log");
let after = 0;
let finished = false;

function receive({ events }) {
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
  const text = events.filter(({ kind }) => kind === "log").map(({ data }) => data).join("");
  if (text) log.textContent = (log.textContent + text).slice(-LOG_CHARACTERS);
  if (atEnd) log.scrollTop = log.scrollHeight;
  for (const { seq, kind, data } of events) {
    after = seq;
    document.dispatchEvent(new CustomEvent(`run:${kind}`, { detail: data }));
  }
}

document.addEventListener("run:phase", ({ detail: { phase, progress } }) => {
  const bar = document.getElementById("progress");
  if (!bar) return;
  bar.value = progress;
  document.getElementById("phase").textContent = phase.charAt(0).toUpperCase() + phase.slice(1);
});
document.addEventListener("run:finished", () => {
  finished = true;
  refresh();
});

// After every script has added its listeners.
document.addEventListener("DOMContentLoaded", () => {
  if ("running" in run) listen(`/ws/runs/${run.run}`, () => ({ after }), receive, () => !finished);
});
