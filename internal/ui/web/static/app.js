// The server renders every page. This keeps one up to date, and the viewer's place in it.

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
let shownRequest;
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
  // A request that is taller than the screen is read from its beginning.
  const request = $(".request");
  if (!request || request.id === shownRequest) return;
  shownRequest = request.id;
  if (request.getBoundingClientRect().top < scroller.getBoundingClientRect().top) {
    request.scrollIntoView({ block: "start" });
    rest = Infinity;
  }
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
  if (log?.firstElementChild && log.dataset.revision !== $("#log", next).dataset.revision) {
    // Passages that had settled have changed, as after a rewind, so all that are shown are asked for again.
    log.dataset.revision = $("#log", next).dataset.revision;
    log.dataset.settled = log.firstElementChild.id.slice(2);
    return connect();
  }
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

// The title counts the agents that need the viewer, and is all that shows of a hidden tab.
async function refreshTitle() {
  const text = await fetch(location.href).then((answer) => answer.text(), () => null);
  if (text) document.title = parse(text).title;
  connect();
}

// A hidden tab lets go of its stream, since a browser allows only six to a host.
function connect() {
  stream?.close();
  clearTimeout(retry);
  if (!("live" in document.body.dataset)) return;
  if (document.hidden) return void (retry = setTimeout(refreshTitle, 30_000));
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
      const isGone = status === 401 || status === 403 || status === 404;
      if (isGone && document.dispatchEvent(new Event("finis:gone", { cancelable: true }))) return location.reload();
      if (status !== 200 && !isGone) $("#link").textContent = "Reconnecting…";
      connect();
    }, 1000);
  };
}

document.addEventListener("finis:sent", (event) => {
  if (event.detail.wasPrompt) toEnd();
  connect();
});

async function showEarlier(link) {
  const answer = await fetch(link.href).catch(() => null);
  if (!answer?.ok) return void (link.textContent = "Cannot read the transcript. Try again");
  const page = parse(await answer.text());
  if (!link.isConnected) return; // a second click
  const below = scroller.scrollHeight - scroller.scrollTop;
  $("#log").prepend(...$("#log", page).children);
  $("#earlier").replaceChildren(...$("#earlier", page).childNodes);
  scroller.scrollTop = scroller.scrollHeight - below;
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") $(".menu[open]")?.removeAttribute("open");
});

addEventListener("click", (event) => {
  const { target } = event;
  if (!target.closest(".menu")) $(".menu[open]")?.removeAttribute("open");
  if (target.matches("#earlier a")) {
    event.preventDefault();
    showEarlier(target);
  }
});

// Beside the sidebar it is a pane that scrolls, and not the page, so the keys that scroll are passed on to it.
addEventListener("keydown", (event) => {
  const pane = scroller ?? $(".split .page");
  const scrolls = ["PageDown", "PageUp", "ArrowDown", "ArrowUp", "Home", "End", " "].includes(event.key);
  if (pane && scrolls && event.target === document.body) pane.focus({ preventScroll: true });
});

const roster = $("#roster");
if (roster) {
  roster.scrollTop = sessionStorage.getItem("roster");
  // A link from elsewhere can lead to an agent that is far down the list.
  // This does not use scrollIntoView, which would also move where the first Tab leads.
  const open = $("[aria-current]", roster)?.getBoundingClientRect();
  const frame = roster.getBoundingClientRect();
  if (open && (open.bottom < frame.top || open.top > frame.bottom)) roster.scrollTop += open.top - frame.top - frame.height / 3;
  addEventListener("pagehide", () => sessionStorage.setItem("roster", roster.scrollTop));
}

document.addEventListener("visibilitychange", connect);
toEnd();
connect();
