// Says what a mark stands for: the one near the pointer, or the one that the arrow keys have reached.

const REACH = 24;
const LINE_HANDICAP = 10;

function point(mark) {
  const [tip, ring] = [byId("tip"), byId("pointer")];
  const text = mark ? mark.dataset.tip ?? mark.getAttribute("aria-label") : "";
  if (tip.textContent !== text) tip.textContent = text;
  document.querySelector(".pointed")?.classList.remove("pointed");
  if (mark instanceof HTMLElement) mark.classList.add("pointed");
  ring.hidden = !(mark instanceof SVGElement);
  if (!mark) return;
  const box = mark.getBoundingClientRect();
  const pixels = (sizes) => Object.fromEntries(Object.entries(sizes).map(([side, size]) => [side, `${size}px`]));
  Object.assign(ring.style, pixels({ left: box.left - 3, top: box.top - 3, width: box.width + 6, height: box.height + 6 }));
  const widest = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const [above, below] = [box.top - tip.offsetHeight - 8, Math.min(box.bottom + 8, innerHeight - tip.offsetHeight - 8)];
  const left = Math.max(8, Math.min(box.left + box.width / 2 - tip.offsetWidth / 2, widest));
  Object.assign(tip.style, pixels({ left, top: above > 8 ? above : below }));
}

function nearest(marks, { clientX: x, clientY: y }) {
  let [best, least] = [null, REACH];
  for (const mark of marks) {
    const box = mark.getBoundingClientRect();
    const gap = Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom));
    const offCentre = Math.hypot(box.left + box.width / 2 - x, box.top + box.height / 2 - y);
    const distance = gap + (mark.tagName === "line" ? LINE_HANDICAP : offCentre / 1000);
    if (distance < least) [best, least] = [mark, distance];
  }
  return best;
}

/** Left and Right go from mark to mark, and Up and Down from one curve or paragraph to the next. */
function inspectable(area, selector, label) {
  const marks = () => [...area.querySelectorAll(selector)];
  const alike = (a, b) => a?.parentNode === b.parentNode && a.getAttribute("fill") === b.getAttribute("fill");
  let place = 0;
  const reach = (to) => {
    const all = marks();
    place = Math.max(0, Math.min(to, all.length - 1));
    all[place]?.scrollIntoView({ block: "nearest" });
    point(all[place]);
  };
  const starts = () => marks().flatMap((mark, at, all) => (alike(all[at - 1], mark) ? [] : [at]));
  const keys = {
    ArrowRight: () => reach(place + 1),
    ArrowLeft: () => reach(place - 1),
    ArrowDown: () => reach(starts().find((at) => at > place) ?? place),
    ArrowUp: () => reach(starts().findLast((at) => at < place) ?? 0),
    Home: () => reach(0),
    End: () => reach(Infinity),
    Escape: () => point(null),
  };
  const under = (event) => event.target.closest(selector) ?? (event.target.closest("svg") && nearest(marks(), event));
  Object.assign(area, { tabIndex: 0, role: "group", ariaLabel: `${label}. The arrow keys read its values.` });
  for (const name of ["pointermove", "pointerdown"]) area.addEventListener(name, (event) => point(under(event)));
  area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(null));
  area.addEventListener("focusout", () => point(null));
  area.addEventListener("focus", () => area.matches(":focus-visible") && reach(place));
  area.addEventListener("focusin", ({ target }) => {
    if (target !== area) place = Math.max(0, marks().findLastIndex((mark) => mark.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING));
  });
  area.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  area.follow = () => point(area.contains(document.activeElement) && document.activeElement.matches(":focus-visible") && byId("tip").textContent ? marks()[place] : null);
  return area;
}

addEventListener("scroll", () => (document.activeElement.closest("[role=group]")?.follow ?? point)(null), { passive: true });
