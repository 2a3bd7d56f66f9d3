"use strict";

const refreshEvery = 3000;
const patience = 15000;

// What the reader is using stays put: a selection, or a focus that could not be given back.
function swap(part, fresh) {
  if (part.isEqualNode(fresh) || (!getSelection().isCollapsed && getSelection().containsNode(part, true))) return;
  const controls = (root) => [...root.querySelectorAll("a, button, [tabindex]")];
  const focused = document.activeElement;
  const place = controls(part).indexOf(focused);
  const successor = controls(fresh)[place];
  if (place >= 0 && ["href", "value"].some((name) => successor?.getAttribute(name) !== focused.getAttribute(name))) return;
  const scrolled = part.querySelector(".scroll")?.scrollLeft;
  part.replaceWith(fresh);
  successor?.focus({ preventScroll: true });
  fresh.querySelector(".scroll")?.scrollTo(scrolled, 0);
}

async function refresh() {
  // The origin leaves out any login in the address, which fetch would refuse.
  const answer = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(patience) });
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) swap(part, fresh);
  }
}

async function stayLive(button) {
  const show = (state) => {
    if (button.dataset.state !== state) button.textContent = button.dataset.state = state;
  };
  const held = () => button.dataset.state === "Held";
  button.hidden = false;
  button.onclick = () => show(held() ? "Live" : "Held");
  show("Live");
  for (;;) {
    await new Promise((resume) => setTimeout(resume, refreshEvery));
    if (held() || document.hidden) continue;
    const state = await refresh().then(() => "Live", () => "Out of date");
    if (!held()) show(state);
  }
}

// Browsers offer no clipboard to a page on plain HTTP, other than localhost; the text is then left selected.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  if (!navigator.clipboard) return getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  target.textContent = "Copied";
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("main input[type=search]") ?? document.querySelector("#find input");
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});

// Without script, the buttons stay on and the node refuses an empty selection.
function followSelection(form) {
  const all = form.querySelector("[data-all]");
  const boxes = [...form.querySelectorAll("[name=pick]")];
  const show = () => {
    const ticked = boxes.filter((box) => box.checked).length;
    all.checked = ticked === boxes.length;
    all.indeterminate = ticked > 0 && !all.checked;
    form.querySelector("output").value = `${ticked} selected`;
    for (const button of form.querySelectorAll("button")) button.disabled = ticked === 0;
  };
  all.hidden = false;
  all.onchange = () => boxes.forEach((box) => (box.checked = all.checked));
  form.onchange = show;
  addEventListener("pageshow", show);
  show();
}

const selection = document.querySelector("form:has([data-all])");
if (selection) followSelection(selection);

const live = document.getElementById("live");
if (live) stayLive(live);
