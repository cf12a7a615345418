// Take a turn, and show it as it happens. The same turn id gives the same turn, so asking again is always safe.
import { idsOf } from "./approvals.js";
import { Refusal, base, call, element, pause, showWaiting } from "./requests.js";

const [composer, turns, scroller, stop, send, announcer] = ["composer", "turns", "scroller", "stop", "send", "latest"].map((id) => document.getElementById(id));
const { message, focus, thread_id: thread } = composer.elements;
const PASSING = ["unavailable", "thread_busy"];
const ATTEMPTS = 12;
const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
let running = null;

const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const toEnd = () => scroller.scrollTo({ top: scroller.scrollHeight });

function following(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 120;
  change();
  if (atEnd) toEnd();
}

async function* updates(fields) {
  const reader = (await call("/turns", fields)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

function show(view, update) {
  const lane = [...view.querySelectorAll(".lane")].find((each) => each.dataset.step === update.step);
  const [reply, status] = [view.querySelector(".reply"), view.querySelector(".status :last-child")];
  if (update.type === "started") {
    reply.textContent = "";
    status.textContent = "Planning…";
    listThread(view.querySelector(".asked").textContent);
  } else if (update.html) {
    lane ? lane.replaceWith(element(update.html)) : view.querySelector(".lanes").append(element(update.html));
    status.textContent = "Asking the specialists…";
  } else if (update.type === "progress") {
    lane?.querySelector(".progress")?.replaceChildren(update.message);
  } else if (update.type === "thinking") {
    status.textContent = `The model is working on the ${update.about}…`;
  } else {
    reply.textContent = update.type === "delta" ? reply.textContent + update.text : "";
  }
}

function listThread(title) {
  const path = `${base}/threads/${thread.value}`;
  if (!document.getElementById("welcome")) return;
  const heading = document.getElementById("heading").content.firstElementChild;
  heading.querySelector("bdi").textContent = title.slice(0, 80);
  document.getElementById("welcome").replaceWith(heading);
  document.title = title.slice(0, 80) + document.title.slice(document.title.lastIndexOf(" · "));
  history.replaceState(null, "", path);
  document.querySelectorAll("#threads p").forEach((empty) => empty.remove());
  document.querySelector("#side [aria-current]")?.removeAttribute("aria-current");
  const link = Object.assign(document.createElement("a"), { href: path, ariaCurrent: "page" });
  link.append(Object.assign(document.createElement("bdi"), { textContent: title.slice(0, 80) }));
  document.getElementById("threads").prepend(link);
}

async function follow(view, fields) {
  for (let attempt = 1; ; attempt++) {
    try {
      for await (const update of updates(fields)) {
        if (update.type === "result") return update;
        if (update.type === "error") throw new Refusal(update.error);
        following(() => show(view, update));
      }
      throw new Error("The stream ended early.");
    } catch (error) {
      if ((error instanceof Refusal && !PASSING.includes(error.code)) || attempt === ATTEMPTS || running.stopped) throw error;
      view.querySelector(".status :last-child").textContent = error.code === "thread_busy" ? "Another turn is running in this thread. Waiting for it to end…" : "The connection was lost. Trying again…";
      await pause(Math.min(250 * 2 ** attempt, 5000));
    }
  }
}

function showFailure(view, fields, error) {
  const signedOut = error.code === "unauthenticated";
  const said = signedOut ? "You are signed out." : error instanceof Refusal ? error.message : "The console cannot be reached.";
  const notice = element(`<p class="notice bad" role="alert"><span></span> <button type="button" data-again>Try again</button></p>`);
  notice.firstChild.textContent = said;
  if (signedOut) notice.lastChild.replaceWith(Object.assign(document.createElement("a"), { href: location.pathname, textContent: "Sign in" }));
  view.querySelector(".status").replaceWith(notice);
  view.querySelectorAll(".spinner").forEach((spinner) => spinner.remove());
  Object.assign(view.dataset, { turn: fields.turn_id, request: JSON.stringify(fields) });
  view.ariaBusy = null;
}

async function take(asked, replaces) {
  if (running) return;
  const fields = { thread_id: thread.value, turn_id: newId(), ...(replaces ? {} : { timezone }), ...asked };
  const view = document.getElementById("live-turn").content.firstElementChild.cloneNode(true);
  view.querySelector(".asked").textContent = fields.message ?? "";
  replaces ? replaces.replaceWith(view) : turns.append(view);
  [running, stop.hidden, send.hidden, stop.disabled] = [{ id: fields.turn_id }, false, true, false];
  toEnd();
  try {
    const result = await follow(view, fields);
    const turn = element(result.html);
    const shownAgain = [...turn.querySelectorAll(".approval")].flatMap(idsOf);
    following(() => {
      for (const card of turns.querySelectorAll(".approval")) {
        const left = idsOf(card).filter((id) => !shownAgain.includes(id));
        // The next refresh draws it with those that are left.
        left.length ? (card.dataset.ids = left.join(",")) : card.remove();
      }
      view.replaceWith(turn);
    });
    document.dispatchEvent(new Event("answered"));
    announcer.textContent = turn.querySelector(".reply").textContent;
    showWaiting(result.waiting);
  } catch (error) {
    following(() => showFailure(view, fields, error));
  }
  if ([stop, document.body].includes(document.activeElement)) message.focus();
  [running, stop.hidden, send.hidden] = [null, true, false];
}

const again = (turn) => take({ ...JSON.parse(turn.dataset.request), turn_id: turn.dataset.turn }, turn);

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  if (running || !message.value.trim()) return;
  take({ message: message.value, focus: focus.value });
  message.value = "";
});

message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

message.addEventListener("input", () => {
  const over = [...message.value].length - message.dataset.most;
  message.setCustomValidity(over > 0 ? `That is ${over.toLocaleString()} characters too long.` : "");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && running && !event.isComposing && !document.querySelector(":popover-open")) stop.click();
});

stop.addEventListener("click", async () => {
  const turn = running;
  stop.disabled = turn.stopped = true;
  // The assistant may not have heard of the turn yet.
  while (running === turn && !(await call(`/turns/${encodeURIComponent(turn.id)}/stop`, { thread_id: thread.value }).catch(() => null))) await pause(300);
});

scroller.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { suggestion, choice, replyTo } = button?.dataset ?? {};
  const slot = /<\w+>/.exec(suggestion ?? "");
  if (slot) {
    message.value = suggestion;
    message.focus();
    message.setSelectionRange(slot.index, slot.index + slot[0].length);
  } else if (suggestion) take({ message: suggestion, focus: focus.value });
  else if (choice) take({ message: button.textContent, reply_to: replyTo });
  else if (button?.matches("[data-resume]")) take({ resume: "true" });
  else if (button?.matches("[data-retry]")) take({ message: button.dataset.retry, focus: focus.value });
  else if (button?.matches("[data-again]")) again(button.closest(".turn"));
});

// A plan or a graph goes on once the person has decided.
turns.addEventListener("decided", ({ target }) => {
  if (target.closest(".turn") === turns.lastElementChild) turns.lastElementChild.querySelector("[data-resume]")?.click();
});

if (turns.children.length) toEnd();
if (composer.dataset.recovers) again(turns.lastElementChild);
// The decision may have been made elsewhere, or by someone else.
else turns.lastElementChild?.querySelector("[data-resume][data-decided]")?.click();
