// Keeps each element with `data-live` and an id current, by fetching the page again when the hub reports a change.
import { listen } from "./socket.js";

const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let fetching = false;
let again = false;

export async function refresh() {
  again = true;
  if (fetching || document.hidden) return;
  fetching = true;
  while (again) {
    again = false;
    const started = performance.now();
    await swapParts().catch(() => {}); // The websocket's warning covers a hub that is away.
    await new Promise((resume) => setTimeout(resume, Math.max(700, 3 * (performance.now() - started))));
  }
  fetching = false;
}

async function swapParts() {
  const response = await fetch(location.href, { headers: JSON.parse(document.body.getAttribute("hx-headers")) });
  if (!response.ok || response.redirected) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A swap between press and release would lose the click.
  while (document.querySelector("[data-live]:active")) await new Promise((resume) => setTimeout(resume, 100));
  for (const part of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (!shown || served.get(part.id) === part.outerHTML || inUse(shown)) continue;
    served.set(part.id, part.outerHTML);
    replace(shown, part);
  }
}

function inUse(part) {
  const edited = (input) => input.value !== input.defaultValue;
  return part.querySelector(".htmx-request") || [...part.querySelectorAll("input:not([type=checkbox]), textarea")].some(edited);
}

function replace(shown, part) {
  const all = (root, selector) => [root, ...root.querySelectorAll(selector)].filter((each) => each.matches(selector));
  const folds = all(part, "details");
  all(shown, "details").forEach((fold, index) => folds[index] && (folds[index].open = fold.open));
  for (const box of all(shown, "input[type=checkbox]").filter((box) => box.checked !== box.defaultChecked)) {
    const twin = all(part, "input[type=checkbox]").find((each) => each.name === box.name && each.value === box.value);
    if (twin) twin.checked = box.checked;
  }
  const focusable = "a, button, input, select, summary, [tabindex]";
  const focused = all(shown, focusable).indexOf(document.activeElement);
  shown.replaceWith(part);
  all(part, focusable)[focused]?.focus({ preventScroll: true });
  htmx.process(part);
  part.dispatchEvent(new Event("htmx:load", { bubbles: true }));
}

if (document.body.dataset.workspace && document.querySelector(".stack [data-live]")) {
  const own = document.body.dataset.cluster;
  listen("/ws/changes", () => ({}), ({ cluster }) => (!own || !cluster || own === String(cluster)) && refresh());
  document.addEventListener("visibilitychange", () => again && refresh());
  document.addEventListener("htmx:afterSwap", refresh);
}
