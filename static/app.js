// What every page does. Features add scripts of their own.
import "./live.js";
import "./charts.js";

const problemSlot = (source) =>
  source.closest("form")?.querySelector("[data-problem]") ?? document.getElementById("problem");

function showProblem(source, html) {
  const slot = problemSlot(source);
  slot.innerHTML = html;
  slot.scrollIntoView({ block: "nearest" });
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.requestConfig.verb !== "get") problemSlot(detail.elt).replaceChildren();
});
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.xhr.getResponseHeader("X-Problem")) return;
  detail.shouldSwap = false;
  showProblem(detail.requestConfig.elt, detail.serverResponse);
});
for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail: { elt, xhr } }) => {
    const what = xhr.status === 413 ? "That is too large to send." : "The hub could not take that. Reload the page, or try again.";
    showProblem(elt, `<div class="alert alert-danger" role="alert">${what}</div>`);
  });
}

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  if (target.matches("[data-switch-theme]")) {
    const page = document.documentElement.dataset;
    localStorage.setItem("theme", (page.bsTheme = page.bsTheme === "dark" ? "light" : "dark"));
    document.dispatchEvent(new Event("theme"));
  } else if (target.matches("[data-copy]")) {
    getSelection().selectAllChildren(target.previousElementSibling);
    // A page served over plain HTTP has no clipboard, and is left with the text selected.
    await navigator.clipboard?.writeText(target.previousElementSibling.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

// Buttons ignore clicks until htmx has taken them over.
htmx.process(document.body);
document.documentElement.classList.add("ready");

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en");
setInterval(() => {
  for (const time of document.querySelectorAll("time[datetime]")) {
    const seconds = (new Date(time.dateTime) - Date.now()) / 1000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? UNITS.at(-1);
    time.textContent = Math.abs(seconds) < 1 ? "just now" : relative.format(Math.trunc(seconds / length), unit);
  }
}, 5000);
