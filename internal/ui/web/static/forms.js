// This sends the dashboard's forms, and keeps what the viewer has typed.

const $ = (selector, root = document) => root.querySelector(selector);

// A full or forbidden store must not keep a form from being sent.
function remember(store, name, value) {
  try {
    store.setItem(name, value);
  } catch {
    store.removeItem(name);
  }
}

let fading;

function complain(form, text) {
  const place = $("p.error", form) ?? $("#toast");
  place.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").textContent = ""), 8000);
}

function notify(text) {
  if (!text || !$("#notice")) return;
  $("#notice").hidden = false;
  $("#notice p").textContent = text;
}

// A request that got no answer may have been carried out. It is sent again under the same
// key, so that finis can tell. A draft's key lasts as long as the draft. A bare button's
// lasts a minute, since a later press of Stop is meant anew.
function keyFor(url, hasDraft) {
  const unanswered = JSON.parse(sessionStorage.getItem(`unanswered ${url}`));
  if (unanswered && (hasDraft || Date.now() - unanswered.at < 60_000)) return unanswered.key;
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  remember(sessionStorage, `unanswered ${url}`, JSON.stringify({ key, at: Date.now() }));
  return key;
}

async function post(url, body, hasDraft) {
  const answer = await fetch(url, { method: "POST", body, headers: { "Idempotency-Key": keyFor(url, hasDraft) } });
  const text = await answer.text();
  if (answer.status > 500) throw new Error("a proxy answered in place of finis");
  sessionStorage.removeItem(`unanswered ${url}`);
  return { ok: answer.ok, next: answer.headers.get("Location"), text };
}

const sending = new Set();
let leaving = false;

// While a form is on its way, its answer decides where the viewer goes next.
document.addEventListener("finis:gone", (event) => (sending.size > 0 || leaving) && event.preventDefault());
addEventListener("pageshow", () => (leaving = false));

function choose(picker, files) {
  const all = new DataTransfer();
  for (const file of files) all.items.add(file);
  picker.files = all.files;
  picker.parentElement.dataset.chosen = files.length;
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

async function send(form, button) {
  if (sending.has(form) || leaving || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  sending.add(form);
  complain(form, "");
  form.closest(".menu")?.removeAttribute("open");
  const body = new URLSearchParams(new FormData(form, button));
  const draft = $("[data-draft]", form);
  const picker = $("input[type=file]:enabled", form);
  try {
    for (const file of picker?.files ?? []) body.append("image", await base64Of(file));
    const answer = await post(button?.getAttribute("formaction") ?? form.getAttribute("action"), body, !!draft);
    if (!answer.ok) return complain(form, answer.text);
    if (draft) {
      draft.value = draft.value.replace(body.get("prompt"), ""); // what was typed meanwhile stays
      keep(draft);
    }
    if (picker) choose(picker, []);
    if (answer.next) return leave(form.id === "signin" ? wantedPage() ?? answer.next : answer.next, answer.text);
    if ("reveal" in form.dataset) reveal(form, answer.text);
    else notify(answer.text);
    form.closest("dialog")?.close();
    document.dispatchEvent(new CustomEvent("finis:sent", { detail: { wasPrompt: !!draft } }));
  } catch {
    complain(form, "No answer from finis. You can send this again: it will not be done twice.");
  } finally {
    sending.delete(form);
  }
}

function leave(address, notice) {
  leaving = true;
  remember(sessionStorage, "notice", notice);
  location.assign(address);
}

function reveal(form, secret) {
  form.closest("dialog").close(); // first, or closing it would take the focus from the secret
  $("#secret output").textContent = secret;
  $("#secret").showModal();
}

// A dialog opens as new each time, and holds no secret once it is closed.
addEventListener("close", ({ target: dialog }) => {
  $("form", dialog)?.reset();
  for (const text of dialog.querySelectorAll("output, p.error")) text.textContent = "";
}, { capture: true });

// A draft lasts as long as its tab, and a remembered choice for good.
const kept = "[data-draft], [data-remember]";
const shelf = (field) => ("draft" in field.dataset ? [sessionStorage, field.form.action] : [localStorage, field.name]);
const keep = (field) => remember(...shelf(field), field.value);

for (const field of document.querySelectorAll(kept)) {
  const [store, name] = shelf(field);
  const value = store.getItem(name);
  if (value && (!field.options || [...field.options].some((o) => o.value === value))) field.value = value;
}

// The form for a new agent offers only what the chosen one can be given.
function fitToAgent() {
  const can = $("#launch [name=kind]")?.selectedOptions[0]?.dataset;
  if (!can) return;
  for (const control of document.querySelectorAll("#launch [data-needs]")) {
    control.disabled = !can[control.dataset.needs];
    if (control.disabled && control.selected) control.parentElement.selectedIndex = 0;
  }
  const efforts = $("#launch [name=effort]");
  const levels = can.efforts.split(" ").filter(Boolean).map((level) => new Option(level));
  efforts.replaceChildren(efforts.options[0], ...levels);
}

fitToAgent();

addEventListener("paste", ({ target, clipboardData }) => {
  const picker = target.form && $("input[type=file]:enabled", target.form);
  if (!picker || clipboardData.files.length === 0) return;
  choose(picker, [...picker.files, ...clipboardData.files]);
});

addEventListener("input", ({ target }) => {
  if (target.matches("#launch [name=kind]")) fitToAgent();
  if (target.matches(kept)) keep(target);
  if (target.matches("[type=file]")) choose(target, [...target.files]);
  // The fields that do not apply keep what was typed, and are not sent.
  if (target.matches("[data-disables]")) document.getElementById(target.dataset.disables).disabled = !!target.value;
});

// After Back, a browser refills a form with what was last typed, which is not what the page is filtered by.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[role=search]")) form.reset();
});

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") return send(event.target, event.submitter);
  location.search = new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value));
});

addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target.matches("textarea")) event.target.form.requestSubmit();
});

addEventListener("click", ({ target }) => {
  if (target.matches("[data-open]")) {
    target.closest(".menu")?.removeAttribute("open");
    document.getElementById(target.dataset.open).showModal();
  }
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-dismiss]")) target.parentElement.hidden = true;
  if (target.matches("[data-copy]")) {
    const output = $("output", target.closest("dialog"));
    getSelection().selectAllChildren(output); // there is no clipboard over plain HTTP
    navigator.clipboard?.writeText(output.textContent).catch(() => {});
  }
});

// wantedPage is where the viewer was asked to sign in. The link may open in another tab, ten minutes later.
function wantedPage() {
  const wanted = JSON.parse(localStorage.getItem("wanted"));
  localStorage.removeItem("wanted");
  return wanted && Date.now() - wanted.at < 600_000 ? wanted.address : null;
}

function signIn() {
  const form = $("#signin");
  if (!form) return;
  if (location.pathname !== "/signin") {
    const address = location.origin + location.pathname + location.search;
    remember(localStorage, "wanted", JSON.stringify({ address, at: Date.now() }));
  } else if (location.hash) {
    form.elements.link.value = location.hash;
    history.replaceState(null, "", location.pathname);
    send(form);
    form.reset();
  }
}

addEventListener("hashchange", signIn);
signIn();
notify(sessionStorage.getItem("notice"));
sessionStorage.removeItem("notice");
