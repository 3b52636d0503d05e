// A page changes under the finger: a second permission request takes the first one's
// place, Pause turns into Resume, a link opens another page. So a tap counts only
// if it is not the second half of a double tap, and its button was there to be seen.

const doubleTapMS = 500;
const fingerPx = 40;
// No one decides to press a button sooner than this after it has appeared.
const reactionMS = 400;

// An event's own time is when the finger came down, however busy the page was.
const timeOf = (event) => performance.timeOrigin + event.timeStamp;

const actionButtons = "form[method=post] button";

// meaning is what a press would ask for, apart from what the viewer has typed.
function meaning(button) {
  const hidden = [...button.form.querySelectorAll("input[type=hidden]")].map((input) => input.value);
  const action = button.getAttribute("formaction") ?? button.form.getAttribute("action");
  return [action, button.value, ...hidden].join("\n");
}

function survey() {
  const describe = (button) => ({ meaning: meaning(button), box: button.getBoundingClientRect() });
  return new Map([...document.querySelectorAll(actionButtons)].map((button) => [button, describe(button)]));
}

// changedAt has when each button last appeared, moved or took another meaning.
const changedAt = new WeakMap();
let before = new Map();

document.addEventListener("finis:patching", () => (before = survey()));
document.addEventListener("finis:patched", (event) => {
  for (const [button, now] of survey()) {
    const was = before.get(button);
    const moved = was && Math.hypot(now.box.right - was.box.right, now.box.top - was.box.top) > now.box.height / 2;
    if (!was || moved || was.meaning !== now.meaning) changedAt.set(button, timeOf(event));
  }
});

// The last tap is kept with the tab, because the next one may land on another page.
function isSecondTap(event) {
  const last = JSON.parse(sessionStorage.getItem("tap"));
  if (!last || Math.abs(timeOf(event) - last.at) > doubleTapMS) return false;
  return Math.hypot(event.clientX - last.x, event.clientY - last.y) < fingerPx;
}

function isTooSoon(event, control) {
  return changedAt.has(control) && timeOf(event) - changedAt.get(control) < reactionMS;
}

addEventListener("click", (event) => {
  const control = event.target.closest("button, a, summary");
  const isPointer = event.detail > 0; // a key press has no place
  if ((isPointer && isSecondTap(event)) || isTooSoon(event, control)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (control && isPointer) {
    sessionStorage.setItem("tap", JSON.stringify({ at: timeOf(event), x: event.clientX, y: event.clientY }));
  } else if (control?.matches(actionButtons)) {
    changedAt.set(control, timeOf(event)); // Enter, pressed twice or held
  }
}, { capture: true });
