// The page in a notebook's output. A frame keeps its keys and style from the notebook's, and its requests go to the kernel.
function render({ model, el }) {
  const waiting = new Map();
  const hear = ({ id, status, type, body }) => {
    if (!waiting.has(id)) return; // Another view of the same widget asked.
    const bytes = Uint8Array.from(atob(body), (character) => character.charCodeAt(0));
    waiting.get(id)(new Response(bytes, { status, headers: { "Content-Type": type } }));
    waiting.delete(id);
  };
  model.on("msg:custom", hear);

  const frame = Object.assign(document.createElement("iframe"), { title: "vcjax ask", srcdoc: model.get("page") });
  frame.style.cssText = `display: block; width: 100%; height: ${model.get("height")}px; border: 0`;
  frame.askKernel = (path, options) =>
    new Promise((resolve) => {
      const id = `${Math.random()}`;
      waiting.set(id, resolve);
      model.send({ id, path, method: options?.method ?? "GET", body: options?.body ?? "" });
    });
  el.append(frame);
  return () => model.off("msg:custom", hear);
}

export default { render };
