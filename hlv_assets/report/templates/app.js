// Shows the view that the address names.

const menuLinks = [...byId("menu").children];
let [latest, shownPlace, shownWidth, shownCase] = [0, null, 0, false];
/** How far each address was scrolled when it was left. */
const scrolled = new Map();

/** A view whose text is in the page already. */
function textView() {
  const { value, control } = choice("variant", "Variant", variants);
  return { variant: value, nodes: control && make("div.controls.beside-heading", control) };
}

async function nodesOf(view) {
  if (view === "compare") return compareView();
  return view in catalogues ? catalogueView(view) : topicView(view);
}

/** Explains each term under the first part of the view that uses it. */
function explain() {
  for (const old of document.querySelectorAll(".terms")) old.remove();
  let left = contents.terms.map(([pattern, ...term]) => [new RegExp(pattern), ...term]);
  for (const part of document.querySelectorAll(".explained:not([hidden] *)")) {
    const own = part.querySelectorAll("h3, li, p:not(.text), figcaption, th, label, option:checked, svg text");
    const text = [...own].map((node) => node.textContent).join("\n");
    const first = left.filter(([pattern]) => pattern.test(text));
    left = left.filter((term) => !first.includes(term));
    const list = make("dl", first.map(([, name, meaning]) => make("div", make("dt", name), make("dd", meaning))));
    if (first.length) part.append(part.matches(".answer") ? make("details.terms", make("summary", "Terms"), list) : make("div.terms", list));
  }
}

/** The figures of the answers on the first screen, each as wide as its column. */
function drawAnswers() {
  return Promise.all([...document.querySelectorAll("[data-chart]")].map(async (place) => {
    const isShown = !place.closest("[hidden]");
    const drawn = isShown ? [await figure(await load(place.dataset.chart), null, place.clientWidth, 100)] : [];
    place.replaceChildren(...(place.closest("[hidden]") ? [] : drawn));
  }));
}

async function render() {
  const [turn, { hash }] = [++latest, location];
  const isReturn = Boolean(history.state); // Back, Forward and a reload come to an entry that has been marked.
  if (!isReturn) history.replaceState({ isOwnAddress }, "");
  isOwnAddress = false;
  unknown.clear();
  const current = menuLinks.find((link) => link.dataset.view === asked("view")) ?? menuLinks[0];
  const { view } = current.dataset;
  if (asked("view") && asked("view") !== view) noteUnknown("The view", [asked("view")], current.textContent);
  byId("view").ariaBusy = "true";
  const { nodes, variant, isCase } = await nodesOf(view).catch((error) => {
    console.error(error);
    return { nodes: make("p.notice", { role: "alert" }, error.message) };
  });
  if (turn !== latest) return;

  const focused = document.activeElement.id;
  const notices = history.state.isOwnAddress ? [] : [...unknown].map((text) => make("p.notice.unknown", text));
  point(null);
  byId("view").replaceChildren(make("div", notices, nodes));
  for (const section of document.querySelectorAll("section[data-view]")) {
    section.hidden = section.dataset.view !== view || section.dataset.variant !== variant;
  }
  for (const link of menuLinks) {
    link.href = elsewhere({ view: link.dataset.view });
    link.ariaCurrent = link === current ? "page" : null;
  }
  byId("heading").textContent = current.textContent;
  document.title = `${current.textContent}: ${document.querySelector("h1").textContent}`;
  await drawAnswers().catch(console.error);
  if (turn !== latest) return;
  explain();

  const place = [view, Boolean(isCase), asked("page")].join();
  const stays = place === shownPlace && byId(focused);
  if (stays) stays.focus({ preventScroll: true });
  else if (shownPlace && (focused || place !== shownPlace)) {
    byId("heading").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const comesBack = (isReturn && byId("view").dataset.shows !== hash) || (shownCase && !isCase);
  if (comesBack && scrolled.has(hash)) scrollTo(0, scrolled.get(hash));
  [shownPlace, shownWidth, shownCase] = [place, byId("view").clientWidth, isCase];
  Object.assign(byId("view"), { ariaBusy: "false" }).dataset.shows = hash;
}

function start() {
  const [header, opener] = [document.querySelector("header"), byId("open-menu")];
  opener.addEventListener("click", () => (opener.ariaExpanded = opener.ariaExpanded !== "true"));
  byId("menu").addEventListener("click", () => (opener.ariaExpanded = false));
  byId("skip").addEventListener("click", () => byId("heading").focus());
  new ResizeObserver(() => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`)).observe(header);
  let resizing;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    const redraw = () => document.querySelector(".chart") && byId("view").clientWidth !== shownWidth && render();
    resizing = setTimeout(redraw, 150);
  });
  history.scrollRestoration = "manual"; // The browser would try before the view is there.
  addEventListener("hashchange", ({ oldURL }) => {
    scrolled.set(new URL(oldURL).hash, scrollY);
    if (byId("newer").hidden) render();
    else location.reload();
  });
  byId("reload").addEventListener("click", () => location.reload());
  if (contents.stamp) watchForNewer();
  render();
}
