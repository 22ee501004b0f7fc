// Elements are built from text nodes and properties alone, so wire text is never parsed as markup.

export const byId = (id) => document.getElementById(id);

/** `element("span.mark.edited", { title }, "edited")`. Children that are falsy are left out. */
export function element(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(made, rest.shift());
  made.append(...rest.flat().filter(Boolean));
  return made;
}

export function button(spec, label, onclick, title = "") {
  return element(`button${spec}`, { type: "button", onclick, title }, label);
}

/** Show `text` in `place`, or hide the place if there is none. */
export function say(place, text) {
  place.textContent = text;
  place.hidden = !text;
}

/** Wrap `render`, so that it runs only when its argument differs from the last one. */
export function whenChanged(render) {
  let last;
  return (value) => {
    const spelled = JSON.stringify(value);
    if (spelled !== last) render(value);
    last = spelled;
  };
}
