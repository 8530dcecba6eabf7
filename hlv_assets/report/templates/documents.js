// A document is packed into the file, or comes from the server.

const loaded = new Map();

function load(name) {
  if (!loaded.has(name)) {
    loaded.set(name, (contents.stamp ? download(name) : unpack(name)).catch((error) => {
      loaded.delete(name);
      throw error;
    }));
  }
  return loaded.get(name);
}

async function unpack(name) {
  const bytes = Uint8Array.from(atob(byId(`document-${name}`).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function download(name) {
  const response = await fetch(`documents/${contents.stamp}/${name}`).catch(() => {
    throw new Error("The server does not answer. Is hlv explore still running?");
  });
  if (response.status === 409) location.reload(); // There are newer results.
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Says so once the server has newer results. The next view is then made from those. */
function watchForNewer() {
  setTimeout(async () => {
    const response = await fetch("stamp").catch(() => null);
    if (!response?.ok) return;
    if ((await response.text()) === contents.stamp) watchForNewer();
    else byId("newer").hidden = false;
  }, 5000);
}
