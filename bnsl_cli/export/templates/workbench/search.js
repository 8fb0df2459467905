// The search field, which lists the matching variables and goes to the chosen one.

const MAX_SEARCH_RESULTS = 8;

/** Return the indices of the `names` that contain `text`: exact matches first, then prefixes, and shorter names before longer. */
function findMatches(names, text) {
  const foldText = (string) => string.toLowerCase().replace(/[ _.]+/g, " ");
  const term = foldText(text);
  const getRank = (index) => [names[index] === text, foldText(names[index]) === term, foldText(names[index]).startsWith(term), true].indexOf(true);
  return [...names.keys()].filter((index) => foldText(names[index]).includes(term))
    .sort((first, second) => getRank(first) - getRank(second) || names[first].length - names[second].length);
}

/** Attach the search to its elements. onChoose(index) is called with the choice among `names`. */
function attachSearch(names, onChoose) {
  const input = document.getElementById("search"), list = document.getElementById("search-results");
  let matches = [], activeIndex = 0;
  const setExpanded = (isExpanded) => {
    list.hidden = !isExpanded;
    input.setAttribute("aria-expanded", isExpanded);
  };
  const chooseMatch = (variable) => {
    input.blur();
    onChoose(variable);
  };
  const renderMatches = () => {
    const text = input.value.trim(), allMatches = text ? findMatches(names, text) : [];
    matches = allMatches.slice(0, MAX_SEARCH_RESULTS);
    list.replaceChildren(...matches.map((variable, index) =>
      createHtml("div", { id: `match-${index}`, role: "option", "aria-selected": index === activeIndex, onclick: () => chooseMatch(variable) }, names[variable])));
    if (!matches.length) list.append(createHtml("div", { class: "muted" }, `No variable matches “${text}”.`));
    if (allMatches.length > matches.length) list.append(createHtml("div", { class: "muted" }, `and ${allMatches.length - matches.length} more`));
    input.setAttribute("aria-activedescendant", matches.length ? `match-${activeIndex}` : "");
    setExpanded(text !== "");
  };
  input.oninput = input.onfocus = () => {
    activeIndex = 0;
    renderMatches();
  };
  input.onblur = () => setExpanded(false);
  list.onmousedown = (event) => event.preventDefault(); // a blur would hide the list before the click
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!matches.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return chooseMatch(matches[activeIndex]);
    activeIndex = (activeIndex + step + matches.length) % matches.length;
    renderMatches();
  };
}
