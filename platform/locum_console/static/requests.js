// Calls to the console. Any HTML in a reply was rendered there, with all text escaped.
export const { base, csrf } = document.body.dataset;

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export async function call(path, fields) {
  const post = fields && { method: "POST", body: new URLSearchParams({ ...fields, csrf }) };
  const response = await fetch(base + path, { headers: { "X-Locum-Script": "1" }, ...post });
  if (response.ok) return response;
  const proxied = { code: "unavailable", message: "The console cannot be reached." };
  throw new Refusal((await response.json().catch(() => ({}))).error ?? proxied);
}

export function element(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showLocalTimes(template.content);
  return template.content.firstElementChild;
}

export function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

export function showWaiting(count) {
  for (const each of document.querySelectorAll(".count")) Object.assign(each, { textContent: count, hidden: !count });
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
