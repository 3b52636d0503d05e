// This fetches a diff's lines as they come near the screen, and keeps the viewer's comments on them.

const $ = (selector, root = document) => root.querySelector(selector);
const review = $(".review");

// A comment is {path, line, removed, code, text}. They stay in this browser until they are sent.
let comments = JSON.parse(localStorage.getItem(review.dataset.comments)) ?? [];

function save() {
  const written = comments.filter((comment) => comment.text.trim());
  if (written.length > 0) localStorage.setItem(review.dataset.comments, JSON.stringify(written));
  else localStorage.removeItem(review.dataset.comments);
  if (!$("#send-comments")) return;
  $("#send-comments").textContent = `Send ${written.length} comment${written.length === 1 ? "" : "s"}`;
  $("#send-comments").hidden = written.length === 0;
  $("#hint").hidden = written.length > 0;
}

function placeOf(row) {
  return {
    path: row.closest(".file").dataset.path,
    line: +$("button", row).textContent,
    removed: row.className === "removed",
    code: $("code", row).textContent,
  };
}

// A comment whose line has changed since is shown nowhere, and is still sent, with the code that it was made on.
const isAt = (comment, place) => ["path", "line", "removed", "code"].every((name) => comment[name] === place[name]);

function addEditor(row, comment) {
  const text = Object.assign(document.createElement("textarea"), {
    value: comment.text,
    placeholder: "What should change?",
    ariaLabel: `Comment on line ${comment.line}`,
  });
  const remove = Object.assign(document.createElement("button"), { type: "button", textContent: "Remove" });
  const actions = Object.assign(document.createElement("div"), { className: "actions" });
  const note = Object.assign(document.createElement("form"), { className: "note" });
  text.addEventListener("input", () => {
    comment.text = text.value;
    save();
  });
  // It is kept as it is typed, so Ctrl-Enter has nothing to send.
  note.addEventListener("submit", (event) => {
    event.preventDefault();
    event.stopPropagation();
    text.blur();
  });
  remove.addEventListener("click", () => {
    comments = comments.filter((other) => other !== comment);
    note.remove();
    save();
  });
  actions.append(remove);
  note.append(text, actions);
  row.after(note);
}

function showComments(chunk) {
  const here = comments.filter((comment) => comment.path === chunk.closest(".file").dataset.path);
  if (here.length === 0) return;
  for (const button of chunk.querySelectorAll(":scope > div > button")) {
    const place = placeOf(button.parentElement);
    const comment = here.find((one) => isAt(one, place));
    if (comment) addEditor(button.parentElement, comment);
  }
}

function comment(row) {
  if (!row.nextElementSibling?.matches(".note")) {
    comments.push({ ...placeOf(row), text: "" });
    addEditor(row, comments.at(-1));
  }
  $("textarea", row.nextElementSibling).focus();
}

function prompt() {
  const byPlace = (a, b) => a.path.localeCompare(b.path) || a.line - b.line;
  const items = comments.filter((one) => one.text.trim()).sort(byPlace).map((one) => {
    const place = `${one.path}, ${one.removed ? "removed " : ""}line ${one.line}`;
    return `${place}:\n> ${one.code.trim().slice(0, 300)}\n${one.text.trim()}`;
  });
  return ["Please address these review comments.", ...items].join("\n\n");
}

addEventListener("click", ({ target }) => {
  if (target.matches("#send-comments")) $("#comments textarea").value = prompt();
  const row = target.closest("[data-may-comment] .chunk > div:has(> button)");
  // With a mouse, a click on the code may be the end of a selection.
  if (row && (target.matches("button") || getSelection().isCollapsed)) comment(row);
});

// The page's other forms lead elsewhere, so this is the comments' form.
document.addEventListener("finis:sent", () => {
  comments = [];
  save();
  location.assign($("#comments form").dataset.then);
});

async function load(chunk) {
  const answer = await fetch(chunk.dataset.from).catch(() => null);
  const html = answer?.ok ? await answer.text().catch(() => null) : null;
  delete chunk.dataset.from;
  if (html === null) {
    const text = "These lines could not be fetched. Load the page again.";
    chunk.append(Object.assign(document.createElement("p"), { className: "aside error", textContent: text }));
    return;
  }
  chunk.innerHTML = html;
  showComments(chunk);
}

const nearScreen = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearScreen.unobserve(target);
    load(target);
  }
}, { rootMargin: "2000px" });

for (const chunk of document.querySelectorAll(".chunk")) {
  chunk.style.setProperty("--lines", chunk.dataset.lines);
  if (chunk.dataset.from) nearScreen.observe(chunk);
  else showComments(chunk);
}

if (matchMedia("(min-width: 821px)").matches) $("#file-list")?.setAttribute("open", "");
save();
