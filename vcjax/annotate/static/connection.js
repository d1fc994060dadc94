// Requests to the loop: over HTTP, or through the kernel when the page is in a notebook (see widget.js).
const askKernel = window.frameElement?.askKernel;
export const inNotebook = Boolean(askKernel);

const token = new URLSearchParams(location.search).get("token");
const withToken = (path) => `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams({ token })}`;

const PING_MS = 1000;
const KERNEL_PATIENCE_MS = 8000;
const KEPT_PICTURES = 400;

/** Sends "lost" when the loop stops answering, "back" when it answers again, "restarted" if it is a new one,
    and "refused" if that has another token. */
export const connection = new EventTarget();
const announce = (type) => connection.dispatchEvent(new Event(type));

async function send(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // A kernel never refuses. If it is busy it answers late, and if it has restarted, never.
  const patience = inNotebook && setTimeout(announce, KERNEL_PATIENCE_MS, "lost");
  const response = await (inNotebook ? askKernel(path, options) : fetch(withToken(path), options)).catch(() => null);
  clearTimeout(patience);
  if (!response || response.status === 503 || response.status === 403) {
    announce(response?.status === 403 ? "refused" : "lost");
    throw Object.assign(new Error("vcjax ask has stopped."), { lost: true });
  }
  announce("back");
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

export const request = async (path, body) => (await send(path, body)).json();

/** Keeps asking how the server is, so that its end, its return and new guesses are all noticed. */
export async function watch(run, onStatus) {
  while (!inNotebook) {
    await new Promise((resolve) => setTimeout(resolve, PING_MS));
    const [before, status] = [run, await request("/api/ping").catch(() => null)];
    run = status?.run;
    if (run && run !== before) announce("restarted");
    else if (status) await onStatus(status);
  }
}

const pictures = new Map(); // Addresses by path, the least recently used first.

/** An address for the picture at a path. Unlike an <img>, this tells a photo that is gone from a server that is. */
export async function picture(path) {
  const address = pictures.get(path) ?? URL.createObjectURL(await (await send(path)).blob());
  pictures.delete(path);
  pictures.set(path, address);
  if (pictures.size > KEPT_PICTURES) {
    const [oldest] = pictures.keys();
    URL.revokeObjectURL(pictures.get(oldest));
    pictures.delete(oldest);
  }
  return address;
}
