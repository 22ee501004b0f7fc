// One gesture is one action. What follows a Drop or a × moves under the pointer, and the second
// click of a double-click would hit that. So would a click that was already on its way.

const SETTLE_MS = 400;

let timer;

/** Call this when a `.once` button has given way to another. None takes the pointer for a moment. */
export function letSettle() {
  document.body.classList.add("settling");
  clearTimeout(timer);
  timer = setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
}

let wasOnce = false;

function ignoreRepeat(event) {
  if (event.detail <= 1) {
    wasOnce = Boolean(event.target.closest(".once"));
  } else if (wasOnce) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("mousedown", ignoreRepeat, { capture: true });
addEventListener("click", ignoreRepeat, { capture: true });
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches(".once")) event.preventDefault();
});
