// Plotly in the page's theme. An element with `data-figure="ID"` draws the figure in the JSON script of that id.

const drawn = new Map();
let plotly;

/** It is several megabytes, so only a page that has a chart to draw loads it. */
function loadPlotly() {
  const src = new URL("plotly.min.js", import.meta.url);
  return (plotly ??= new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, onload }))));
}

export async function draw(element, figure) {
  drawn.set(element, figure);
  await loadPlotly();
  if (drawn.get(element) !== figure) return; // Replaced or removed meanwhile.
  const dark = document.documentElement.dataset.bsTheme === "dark";
  const axis = { gridcolor: dark ? "#2e3c51" : "#e5e7eb", zeroline: false, automargin: true };
  const layout = {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: dark ? "#dce1e7" : "#374151", family: getComputedStyle(document.body).fontFamily },
    colorway: ["#2b8ae6", "#f76707", "#2fb344", "#ae3ec9", "#d63939", "#17a2b8", "#f59f00", "#868e96"],
    margin: { l: 50, r: 10, t: 10, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: axis,
    yaxis: axis,
  };
  // Only these buttons: the default bar has one that sends the chart to Plotly's cloud.
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  return Plotly.react(element, figure.data, { ...figure.layout, template: { layout } }, config);
}

function drawFigures() {
  for (const element of document.querySelectorAll("[data-figure]")) {
    if (!drawn.has(element)) draw(element, JSON.parse(document.getElementById(element.dataset.figure).textContent));
  }
  for (const element of drawn.keys()) {
    if (!element.isConnected && drawn.delete(element)) window.Plotly?.purge(element);
  }
}

document.addEventListener("DOMContentLoaded", drawFigures);
document.addEventListener("htmx:load", drawFigures);
document.addEventListener("theme", () => drawn.forEach((figure, element) => draw(element, figure)));
