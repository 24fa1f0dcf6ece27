// The page's side of the app. It holds no state of the model: it sends what a control asks, and
// shows what it is sent. All HTML comes from the server's templates, which escape users' text.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const TYPING_PAUSE = 500; // milliseconds, after which the model file is sent
const FOCUSABLE = "a[href], button:enabled, input, select, textarea";

const shown = {}; // the last HTML of each part
const asked = new Map(); // by a control's id, the number of its last request
const typed = new Set(); // the ids of boxes whose text has not been sent
let [sent, answered, gestures] = [0, 0, 0];
let [connected, isBusy, progress, address] = [false, true, "", ""];
let [nextMove, typing, slow, noted] = [];
const visit = Math.random();

// Requests

function send(request) {
  if (!connected) return;
  flushMove();
  asked.set(request.id, ++sent);
  Shiny.shinyapp.sendInput({ ask: { ...request, number: sent } });
  mark();
}

function ask(control, more = {}) {
  typed.delete(control.id);
  const gesture = `${visit} ${control.id} ${gestures}`;
  send({ ...JSON.parse(control.dataset.ask), id: control.id, gesture, ...more });
}

// A dragged slider sends only its latest value, once the last has been answered.
function slide(range) {
  const box = byId(range.dataset.for);
  const { low, high } = range.dataset;
  const value = low ? +(low * (high / low) ** (range.value / range.max)).toPrecision(3) : +range.value;
  if (nextMove?.box !== box) flushMove();
  box.value = value;
  nextMove = { box, value };
  if (answered === sent) flushMove();
}

function flushMove() {
  const move = nextMove;
  nextMove = null;
  if (move) ask(move.box, { value: move.value });
}

function commitTyped() {
  clearTimeout(typing);
  for (const box of [...typed].map(byId)) if (box) ask(box, { value: box.value });
  typed.clear();
}

// Showing

const isAhead = (id) => typed.has(id) || asked.get(id) > answered || nextMove?.box.id === id;

// From the first key or click until the answer, no result may pass for current.
function mark() {
  const isBehind = !connected || answered < sent || typed.size > 0 || Boolean(nextMove);
  document.body.classList.toggle("behind", isBehind);
  byId("view").setAttribute("aria-busy", isBusy || isBehind);
  for (const button of all(".save")) button.disabled = isBehind || button.dataset.disabled === "true";
  if (!connected || !(isBusy || answered < sent)) {
    slow = clearTimeout(slow);
    byId("progress").textContent = "";
  } else if (byId("progress").textContent) byId("progress").textContent = progress || "Working";
  else slow ??= setTimeout(() => (byId("progress").textContent = progress || "Working"), 900);
}

function receive(page) {
  const isNewView = page.address && page.address !== address;
  const wasAhead = answered < page.answered;
  const focused = document.activeElement;
  const place = all(FOCUSABLE).indexOf(focused);
  ({ answered, busy: isBusy, progress } = page);
  Object.assign(shown, page.parts);
  if (isNewView) byId("view").replaceChildren();
  // A refused request may change no HTML, and its control must still go back to the model's value.
  for (const id of Object.keys(wasAhead || isNewView ? shown : page.parts)) {
    const template = document.createElement("template");
    template.innerHTML = shown[id];
    for (const button of all(".save", template.content)) button.dataset.disabled = button.disabled;
    morph(byId(id), template.content);
  }
  if (isNewView) arrive(page.address);
  else if (place >= 0 && (!focused.isConnected || focused.disabled)) {
    (byId(focused.dataset.then) ?? all(FOCUSABLE)[place])?.focus({ preventScroll: true });
  }
  if (answered === sent) {
    noteAddress();
    flushMove();
  }
  mark();
}

// Each view of each piece of work has an address, so Reload and Back come back to it.
function noteAddress() {
  if (noted !== address && location.hash !== `#${address}`) {
    const isVague = !noted || location.hash === "" || location.hash.endsWith("/");
    history[isVague ? "replaceState" : "pushState"](null, "", `#${address}`);
  }
  noted = address;
}

function arrive(at) {
  address = at;
  typed.clear();
  one("h1")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Change only what differs, so that focus, scrolling and a drag all carry on.
function morph(parent, wanted) {
  const kept = new Map([...parent.children].filter((own) => own.id).map((own) => [own.id, own]));
  const ids = new Set([...wanted.children].map((own) => own.id));
  for (const [id, own] of kept) if (!ids.has(id)) own.remove();
  let here = parent.firstChild;
  for (const next of [...wanted.childNodes]) {
    while (here && !here.id && kept.has(next.id)) {
      const spare = here;
      here = here.nextSibling;
      spare.remove();
    }
    const old = next.id ? kept.get(next.id) : here?.id ? null : here;
    if (old?.nodeName !== next.nodeName) parent.insertBefore(next, here);
    else {
      if (old === here) here = here.nextSibling;
      else parent.insertBefore(old, here);
      update(old, next);
    }
  }
  while (here) {
    const spare = here;
    here = here.nextSibling;
    spare.remove();
  }
}

function update(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  // A control that asks for nothing, such as one of a form, keeps what was chosen in it.
  const follows = (next.dataset.ask || next.dataset.for) && !isAhead(next.dataset.for ?? next.id);
  const { value, checked } = follows ? next : old;
  if (next.type === "range" && !follows) return;
  for (const { name } of [...old.attributes]) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.nodeName !== "TEXTAREA") morph(old, next);
  if (old.type === "checkbox") old.checked = checked;
  else if (old.matches("input:not([type=file]), select, textarea") && old.value !== value) {
    if (old.nodeName !== "SELECT" || [...old.options].some((own) => own.value === value)) old.value = value;
  }
}

function goToLine(line) {
  const box = one("#file textarea");
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, own) => sum + own.length + 1, 0);
  box.focus();
  box.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  box.scrollTop = (box.scrollHeight * Math.max(line - 4, 0)) / lines.length;
}

// Files

async function sendFiles(control, files, more) {
  const { mostMegabytes, tooLarge } = document.body.dataset;
  const message = byId(`${control.id}-message`);
  if (files.reduce((sum, file) => sum + file.size, 0) > mostMegabytes * 1e6) {
    message.textContent = tooLarge;
    return;
  }
  byId("view").setAttribute("aria-busy", true);
  try {
    ask(control, { ...more, files: await Promise.all(files.map(encoded)) });
  } catch {
    message.textContent = "The browser could not read that. Close it in other programs, and try again.";
    mark();
  }
}

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split("base64,")[1] ?? "" });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

function save({ name, data }) {
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Events

const fieldsOf = (form) => (form ? Object.fromEntries(new FormData(form)) : {});
const isBox = (control) => control.matches("[type=text], textarea");

function follow() {
  const [work = "", view = ""] = location.hash.slice(1).split("/");
  commitTyped();
  send({ do: "go", work, view });
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const { pasted, ...fields } = fieldsOf(event.target);
  if (pasted) sendFiles(event.target, [new File([pasted], "Pasted table")]);
  else if (event.target.dataset.ask) ask(event.target, fields);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[type=button]");
  if (button?.dataset.line) return goToLine(+button.dataset.line);
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  commitTyped();
  ask(button);
  byId(button.dataset.then)?.focus();
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "range") return slide(target);
  if (!target.dataset.ask || !isBox(target)) return;
  typed.add(target.id);
  clearTimeout(typing);
  if (target.nodeName === "TEXTAREA") typing = setTimeout(commitTyped, TYPING_PAUSE);
  mark();
});

document.addEventListener("change", async ({ target }) => {
  if (!target.dataset.ask) return;
  if (isBox(target)) commitTyped();
  else if (target.type !== "file") ask(target, { value: target.type === "checkbox" ? target.checked : target.value });
  else if (target.files.length) {
    await sendFiles(target, [...target.files], fieldsOf(target.form));
    target.value = ""; // so that the same file, once mended, can be chosen again
  }
});

document.addEventListener("keydown", (event) => {
  const { target, key, shiftKey, ctrlKey, metaKey } = event;
  if (key === "Enter" && target.type === "text") commitTyped();
  const action = { z: shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()];
  if (action && (ctrlKey || metaKey) && !isBox(target) && one(".history")) {
    event.preventDefault();
    send({ do: action });
  }
});

// Each visit to a control, and each drag, is one step to undo.
for (const name of ["focusin", "pointerdown"]) document.addEventListener(name, () => gestures++);
document.addEventListener("focusout", commitTyped);
addEventListener("hashchange", follow);
addEventListener("beforeunload", () => {
  flushMove();
  commitTyped();
});
// A page that the browser has kept whole has lost its connection.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

Shiny.addCustomMessageHandler("page", receive);
Shiny.addCustomMessageHandler("file", save);
$(document).on("shiny:sessioninitialized", () => {
  connected = true;
  follow();
});
$(document).on("shiny:disconnected", () => {
  connected = false;
  byId("stopped").hidden = false;
  document.body.classList.add("stopped");
  byId("bar").inert = byId("view").inert = true;
  mark();
});
