// Loaded before the page is drawn, so that a dark page never flashes white.
document.documentElement.dataset.bsTheme =
  localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

// Before htmx starts, the browser would send a form itself, with its secrets in the URL.
document.addEventListener("submit", (event) => event.target.matches("[hx-post]") && event.preventDefault());
