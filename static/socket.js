const REFUSED = 4403;

/** Listens to one of the hub's websockets, and reconnects until `more()` says that nothing is left to hear. */
export function listen(path, parameters, onMessage, more = () => true) {
  const url = new URL(path, location.href.replace(/^http/, "ws"));
  url.search = new URLSearchParams({ workspace: document.body.dataset.workspace, ...parameters() });
  const socket = new WebSocket(url);
  const offline = document.getElementById("offline");
  socket.onopen = () => (offline.hidden = true);
  socket.onmessage = (message) => onMessage(JSON.parse(message.data));
  socket.onclose = ({ code }) => {
    if (code === REFUSED) return location.reload();
    if (!more()) return;
    // The delay also keeps the warning from flashing while the browser leaves the page.
    setTimeout(async () => {
      // A browser is not told why a handshake failed, so a login that has ended is found this way.
      const page = await fetch("/settings").catch(() => null);
      if (page?.redirected) return location.reload();
      offline.hidden = false;
      listen(path, parameters, onMessage, more);
    }, 1500);
  };
}
