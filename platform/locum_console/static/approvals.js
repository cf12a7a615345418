// Decide on approval cards, keep them and the inbox up to date, and tell the person what has become of their requests.

import { Refusal, base, call, element, pause, showLocalTimes, showWaiting } from "./requests.js";

const SEEN = `locum-seen-${document.body.dataset.user}`;
const pathOf = (card) => `/approvals/${card.dataset.approval}`;
const standingOf = async (card) => (await call(`${pathOf(card)}?ids=${card.dataset.ids}`)).json();
export const idsOf = (card) => card.dataset.ids.split(",");

// What the person has ticked and typed stays, and so does a part that they have opened.
function redraw(card, html) {
  const [fresh, focused] = [typeof html === "string" ? element(html) : html, card.contains(document.activeElement)];
  for (const field of fresh.querySelectorAll("input:not([type=hidden]), select")) {
    const old = card.querySelector(`[name="${field.name}"]`);
    if (old) Object.assign(field, { value: old.value, checked: old.checked });
    else if (field.type === "checkbox") field.checked = false;
  }
  for (const opened of card.querySelectorAll("details[open]")) fresh.querySelector(`[data-action="${opened.closest(".action").dataset.action}"] details`)?.setAttribute("open", "");
  card.replaceWith(fresh);
  if (focused) fresh.focus({ preventScroll: true });
  return fresh;
}

export async function decide(card, fields) {
  const buttons = card.querySelectorAll("button[name]");
  card.focus({ preventScroll: true });
  card.ariaBusy = "true";
  buttons.forEach((button) => (button.disabled = true));
  try {
    let shown = await (await call(pathOf(card), fields)).json();
    for (let wait = 100; shown.running && wait < 3000; wait *= 1.5) {
      (card = redraw(card, shown.html)).ariaBusy = "true";
      await pause(wait);
      shown = await standingOf(card);
    }
    card = redraw(card, shown.html);
    if (!shown.open) card.dispatchEvent(new Event("decided", { bubbles: true }));
    await catchUp();
  } catch (error) {
    const message = error instanceof Refusal ? error.message : "The console cannot be reached; try again.";
    Object.assign(card.querySelector(".problem"), { textContent: message, hidden: false });
    buttons.forEach((button) => (button.disabled = false));
    card.ariaBusy = null;
  }
}

function showTimeLeft(cell) {
  const minutes = Math.max(Math.floor((new Date(cell.dataset.until) - Date.now()) / 60000), 0);
  const hours = minutes >= 60 ? `${Math.floor(minutes / 60)} h ` : "";
  cell.textContent = minutes ? `${hours}${minutes % 60} min` : "under a minute";
}

async function refreshCards() {
  document.querySelectorAll("[data-until]").forEach(showTimeLeft);
  const open = [...document.querySelectorAll('.approval:is([data-state="pending"], [data-state="approved"])')];
  const inView = open.filter((card) => card.getBoundingClientRect().bottom > 0 && card.getBoundingClientRect().top < innerHeight);
  for (const card of new Set([...inView, ...open.slice(-5)])) {
    const shown = await standingOf(card);
    if (shown.mark === card.dataset.mark || !card.isConnected || card.ariaBusy) continue;
    const fresh = redraw(card, shown.html);
    if (!shown.open) fresh.dispatchEvent(new Event("decided", { bubbles: true }));
  }
}

// A new card goes last, so that nothing moves under a finger that is about to approve.
async function refreshInbox() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const [cards, listed] = [document.getElementById("deciding"), page.getElementById("listed")];
  if (!listed) return;
  showLocalTimes(page);
  document.getElementById("listed").replaceWith(listed);
  for (const fresh of page.querySelectorAll("#deciding .approval")) {
    const old = [...cards.querySelectorAll(".approval")].find((card) => idsOf(card).some((id) => idsOf(fresh).includes(id)));
    cards.querySelector(".empty")?.remove();
    if (!old) cards.append(fresh);
    else if (!old.ariaBusy && idsOf(fresh).some((id) => !idsOf(old).includes(id))) redraw(old, fresh);
  }
}

function tell({ text, path }) {
  const notice = element(`<p class="notice small"><a class="grow"></a><button type="button" class="bare small">Dismiss</button></p>`);
  Object.assign(notice.firstChild, { textContent: text, href: base + path });
  notice.lastChild.addEventListener("click", () => notice.remove());
  document.getElementById("news").append(notice);
}

let lastMark = null;

async function catchUp() {
  const { waiting, mark, news, now } = await (await call(`/approvals?since=${Number(localStorage[SEEN]) || 0}`)).json();
  localStorage[SEEN] = now;
  showWaiting(waiting);
  news.forEach(tell);
  if (mark !== lastMark && document.getElementById("deciding")) await refreshInbox();
  lastMark = mark;
}

// A turn may withdraw an approval, someone else may decide it, and it may expire. It ends when the sign-in has.
export async function keepUp() {
  document.addEventListener("answered", () => refreshCards().catch(() => {}));
  for (let wait = 1000; ; wait = 3000) {
    await pause(wait);
    try {
      if (!document.hidden) await refreshCards().then(catchUp);
    } catch (error) {
      if (error.code === "unauthenticated") return tell({ text: "You are signed out. Sign in again.", path: location.pathname.slice(base.length) });
    }
  }
}
