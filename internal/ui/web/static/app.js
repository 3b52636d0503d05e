// The server renders every page. This keeps one up to date, and sends its forms.

const $ = (selector, root = document) => root.querySelector(selector);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

document.cookie = `finis_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

// patch makes old like next, and keeps every node that it can, so that focus,
// selection and scroll stay. What has data-own is the viewer's.
function patch(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.hasAttribute("data-own")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  let at = old.firstChild;
  if (old.id === "log") {
    // A frame holds only the transcript's end.
    at = null;
    for (let e = old.lastElementChild; e && +e.id.slice(2) >= +next.dataset.from; e = e.previousElementSibling) at = e;
  }
  patchChildren(old, at, next.id === "log" ? [...next.children] : [...next.childNodes]);
}

// A form's controls hide its properties, so the id is read as an attribute.
const key = (node) => node.getAttribute?.("id") ?? "";

function patchChildren(parent, at, wanted) {
  const keys = new Set(wanted.map(key));
  const known = new Map();
  for (let n = at; n; n = n.nextSibling) if (key(n)) known.set(key(n), n);
  const drop = () => {
    const gone = at;
    at = at.nextSibling;
    gone.remove();
  };
  for (const next of wanted) {
    let old = known.get(key(next));
    // Removing what is in the way spares a node from moving, which would blur it.
    while (at && at !== old && (key(at) ? !keys.has(key(at)) : old)) drop();
    if (!key(next) && at && !key(at)) old = at;
    if (old?.nodeName !== next.nodeName) {
      parent.insertBefore(next, at);
      continue;
    }
    if (old === at) at = at.nextSibling;
    else parent.insertBefore(old, at);
    patch(old, next);
  }
  while (at) drop();
}

const scroller = $("#scroll");

// The transcript follows its end until the viewer scrolls up or opens something.
// rest is where it last stood at the end. Distance from the end cannot tell,
// since a narrower window or a phone's keyboard also adds to that.
let rest = 0;
const nearEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;

function follows() {
  if (nearEnd()) rest = scroller.scrollTop;
  else if (scroller.scrollTop < rest - 1) rest = Infinity;
  return rest !== Infinity;
}

function toEnd() {
  if (!scroller) return;
  scroller.scrollTop = scroller.scrollHeight;
  rest = scroller.scrollTop;
}

if (scroller) {
  new ResizeObserver(() => follows() && toEnd()).observe(scroller);
  scroller.addEventListener("scroll", follows);
  // This scrolls at the click. The toggle event comes later, when the viewer may have moved on.
  scroller.addEventListener("click", (e) => {
    const details = e.target.closest("summary")?.parentElement;
    if (!details || details.open) return;
    e.preventDefault();
    details.open = true;
    details.scrollIntoView({ block: "nearest" });
    rest = Infinity;
  });
}

function show(next) {
  const following = scroller && follows();
  const focused = document.activeElement;
  document.dispatchEvent(new Event("finis:patching"));
  const log = $("#log");
  if (log && +$("#log", next).dataset.from > +log.dataset.settled) {
    // More happened than one frame holds, so what is shown no longer joins on.
    log.replaceChildren();
    $("#earlier").replaceChildren(...$("#earlier", next).childNodes);
  }
  patch(document.body, next.body);
  document.title = next.title;
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  if (following) toEnd();
  document.dispatchEvent(new Event("finis:patched"));
}

let stream, retry;

// A hidden tab lets go of its stream, since a browser allows only six to a host.
function connect() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden || !("live" in document.body.dataset)) return;
  const url = new URL(location);
  url.searchParams.set("from", $("#log")?.dataset.settled ?? 0);
  stream = new EventSource(url);
  stream.onmessage = (e) => {
    $("#link").textContent = "";
    show(parse(e.data));
  };
  stream.onerror = () => {
    stream.close();
    retry = setTimeout(async () => {
      const status = await fetch(location.href, { method: "HEAD" }).then((r) => r.status, () => 0);
      if (status === 401 || status === 404) return location.reload();
      if (status !== 200) $("#link").textContent = "Reconnecting…";
      connect();
    }, 1000);
  };
}

let fading;

function complain(form, text) {
  const place = $("p.error", form) ?? $("#toast");
  place.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").textContent = ""), 8000);
}

const sending = new WeakSet();

async function send(form, button) {
  if (sending.has(form) || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  sending.add(form);
  complain(form, "");
  form.closest(".menu")?.removeAttribute("open");
  const body = new URLSearchParams(new FormData(form, button));
  try {
    const answer = await fetch(button?.getAttribute("formaction") ?? form.action, { method: "POST", body });
    const text = await answer.text();
    if (!answer.ok) return complain(form, text);
    const draft = $("[data-draft]", form);
    if (draft) {
      // What was typed while it was on its way stays.
      draft.value = draft.value.replace(body.get("prompt"), "");
      keep(draft);
      toEnd();
    }
    if (answer.headers.has("Location")) {
      sessionStorage.setItem("notice", text);
      return location.assign(answer.headers.get("Location"));
    }
    if (form.dataset.reveal) reveal(form, text);
    connect();
  } catch {
    complain(form, "Cannot reach finis.");
  } finally {
    sending.delete(form);
  }
}

function reveal(form, secret) {
  form.reset();
  form.closest("dialog").close();
  const dialog = document.getElementById(form.dataset.reveal);
  $("output", dialog).textContent = secret;
  dialog.onclose = () => ($("output", dialog).textContent = "");
  dialog.showModal();
}

async function showEarlier(link) {
  const answer = await fetch(link.href).catch(() => null);
  if (!answer?.ok) return complain(link, "Cannot read the transcript.");
  const page = parse(await answer.text());
  if (!link.isConnected) return; // a second click
  const below = scroller.scrollHeight - scroller.scrollTop;
  $("#log").prepend(...$("#log", page).children);
  $("#earlier").replaceChildren(...$("#earlier", page).childNodes);
  scroller.scrollTop = scroller.scrollHeight - below;
}

// A draft lasts as long as its tab, and a remembered choice for good.
const shelf = (field) => ("draft" in field.dataset ? [sessionStorage, field.form.action] : [localStorage, field.name]);
const kept = "[data-draft], [data-remember]";

function keep(field) {
  const [store, name] = shelf(field);
  store.setItem(name, field.value);
}

for (const field of document.querySelectorAll(kept)) {
  const [store, name] = shelf(field);
  const value = store.getItem(name);
  if (value && (!field.options || [...field.options].some((o) => o.value === value))) field.value = value;
}

addEventListener("input", (e) => e.target.matches(kept) && keep(e.target));
addEventListener("change", (e) => e.target.matches("#filters select") && e.target.form.requestSubmit());

addEventListener("submit", (e) => {
  e.preventDefault();
  if (e.target.method === "post") return send(e.target, e.submitter);
  location.search = new URLSearchParams([...new FormData(e.target)].filter(([, value]) => value));
});

addEventListener("keydown", (e) => {
  if (e.key === "Escape") $(".menu[open]")?.removeAttribute("open");
  if (e.key === "Enter" && (e.ctrlKey || e.metaKey) && e.target.matches("textarea")) e.target.form.requestSubmit();
});

addEventListener("click", (e) => {
  const { target } = e;
  if (!target.closest(".menu")) $(".menu[open]")?.removeAttribute("open");
  if (target.matches("[data-open]")) document.getElementById(target.dataset.open).showModal();
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-dismiss]")) target.parentElement.hidden = true;
  if (target.matches("[data-copy]")) {
    const output = $("output", target.closest("dialog"));
    getSelection().selectAllChildren(output); // there is no clipboard over plain HTTP
    navigator.clipboard?.writeText(output.textContent).catch(() => {});
  }
  if (target.matches("#earlier a")) {
    e.preventDefault();
    showEarlier(target);
  }
});

if ($("#notice") && sessionStorage.getItem("notice")) {
  $("#notice").hidden = false;
  $("#notice p").textContent = sessionStorage.getItem("notice");
  sessionStorage.removeItem("notice");
}

const roster = $("#roster");
if (roster) {
  roster.scrollTop = sessionStorage.getItem("roster");
  addEventListener("pagehide", () => sessionStorage.setItem("roster", roster.scrollTop));
}

function signIn() {
  const form = $("#signin");
  if (!form || !location.hash) return;
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  send(form);
  form.reset();
}

addEventListener("hashchange", signIn);
document.addEventListener("visibilitychange", connect);
signIn();
toEnd();
connect();
