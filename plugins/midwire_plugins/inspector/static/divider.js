// Dragging the line between the list and the message.

import { byId } from "./dom.js";

const divider = byId("divider");

divider.onpointerdown = (event) => {
  event.preventDefault();
  divider.setPointerCapture(event.pointerId);
};

divider.onpointermove = ({ pointerId, clientX, clientY }) => {
  if (!divider.hasPointerCapture(pointerId)) return;
  const main = divider.parentElement;
  const { left, top, width, height } = main.getBoundingClientRect();
  const stacked = divider.offsetWidth > divider.offsetHeight;
  const share = stacked ? (clientY - top) / height : (clientX - left) / width;
  main.style.setProperty("--split", `${Math.min(Math.max(share, 0.2), 0.8) * 100}%`);
};
