// Shows the view that the address names.

const menuLinks = [...byId("menu").children];
let [latest, shownPlace, shownWidth] = [0, null, 0];

/** A view whose text is in the page already. */
function textView() {
  const { value, control } = choice("variant", "Variant", variants);
  return { variant: value, nodes: control && make("div.controls", control) };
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
    if (first.length) part.append(make("dl.terms", first.map(([, name, meaning]) => make("div", make("dt", name), make("dd", meaning)))));
  }
}

async function render() {
  const turn = ++latest;
  const current = menuLinks.find((link) => link.dataset.view === asked("view")) ?? menuLinks[0];
  const { view } = current.dataset;
  byId("view").ariaBusy = "true";
  const { nodes, variant, isCase } = await nodesOf(view).catch((error) => {
    console.error(error);
    return { nodes: make("p.notice", { role: "alert" }, error.message) };
  });
  if (turn !== latest) return;

  const focused = document.activeElement.id;
  point(null);
  byId("view").replaceChildren(make("div", nodes));
  for (const section of document.querySelectorAll("section[data-view]")) {
    section.hidden = section.dataset.view !== view || section.dataset.variant !== variant;
  }
  for (const link of menuLinks) {
    link.href = elsewhere({ view: link.dataset.view });
    link.ariaCurrent = link === current ? "page" : null;
  }
  byId("heading").textContent = current.textContent;
  document.title = `${current.textContent}: ${document.querySelector("h1").textContent}`;
  explain();

  const place = [view, Boolean(isCase), asked("page")].join();
  const stays = place === shownPlace && byId(focused);
  if (stays) stays.focus({ preventScroll: true });
  else if (shownPlace && (focused || place !== shownPlace)) {
    byId("heading").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  [shownPlace, shownWidth] = [place, byId("view").clientWidth];
  Object.assign(byId("view"), { ariaBusy: "false" }).dataset.shows = location.hash;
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
  addEventListener("hashchange", render);
  render();
}
