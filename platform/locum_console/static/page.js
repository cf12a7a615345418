// What every page does: its theme, its confirmations, and keeping approval cards up to date.
import { Refusal, call, element, pause, showLocalTimes, showWaiting } from "./requests.js";

showLocalTimes(document);

document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = dark ? "light" : "dark";
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const source = document.getElementById(target.dataset.copy);
  getSelection().selectAllChildren(source);
  await navigator.clipboard?.writeText(source.textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Selected";
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  const card = event.target.closest(".approval");
  if (card) {
    event.preventDefault();
    decide(card, Object.fromEntries(new FormData(event.target, event.submitter)));
  }
});

const pathOf = (card) => `/approvals/${card.dataset.approval}`;
const countWaiting = async () => showWaiting((await (await call("/approvals")).json()).waiting);

function redraw(card, html) {
  const [fresh, focused] = [element(html), card.contains(document.activeElement)];
  card.replaceWith(fresh);
  if (focused) fresh.focus({ preventScroll: true });
  return fresh;
}

async function decide(card, fields) {
  const buttons = card.querySelectorAll("button[name]");
  card.focus({ preventScroll: true });
  card.ariaBusy = "true";
  buttons.forEach((button) => (button.disabled = true));
  try {
    let shown = await (await call(pathOf(card), fields)).json();
    for (let wait = 100; shown.state === "approved" && wait < 3000; wait *= 1.5) {
      (card = redraw(card, shown.html)).ariaBusy = "true";
      await pause(wait);
      shown = await (await call(pathOf(card))).json();
    }
    card = redraw(card, shown.html);
    if (!shown.open) card.dispatchEvent(new Event("decided", { bubbles: true }));
    await countWaiting();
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
  for (const card of [...document.querySelectorAll('.approval:is([data-state="pending"], [data-state="approved"])')].slice(-10)) {
    const shown = await (await call(pathOf(card))).json();
    if (shown.state !== card.dataset.state && card.isConnected && !card.ariaBusy) redraw(card, shown.html);
  }
}

const untilTheNextRound = () => {};

// A turn may withdraw an approval, someone else may decide it, and it may expire.
document.addEventListener("answered", () => refreshCards().catch(untilTheNextRound));
for (let round = 1; ; round++) {
  await pause(3000);
  if (document.hidden) continue;
  await refreshCards().catch(untilTheNextRound);
  if (round % 5 === 0) await countWaiting().catch(untilTheNextRound);
}
