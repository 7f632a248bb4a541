// Keeps each [data-live] part of a page current. The server renders it; this changes only the
// nodes that differ, so what the reader has opened, ticked, selected or scrolled stays so.
const SECONDS = 2, PATIENCE_SECONDS = 30;
const parts = () => [...document.querySelectorAll("[data-live]")];
const stale = document.getElementById("stale");
let updated = new Date();

const key = (node) => node.id || `${node.nodeName}.${node.classList?.[0]}`;

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(key(child))?.shift(), child]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    // Moving an element would reset its scrolling and focus, so text gives way to it.
    while (kept?.tagName && place && !place.tagName) place = place.nextSibling;
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
  }
}

// What is being read stays where it is on the screen, however much appears above it.
function keepingPlace(change) {
  const top = (one) => one.getBoundingClientRect().top;
  const visible = [...document.querySelectorAll("main [id]")].filter((one) => {
    const box = one.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight && !one.querySelector("[id]");
  });
  const before = new Map(visible.map((one) => [one, top(one)]));
  change();
  const anchor = visible.find((one) => one.isConnected);
  if (anchor && scrollY) scrollBy(0, top(anchor) - before.get(anchor));
}

async function load() {
  const signal = AbortSignal.timeout(PATIENCE_SECONDS * 1000);
  const reply = await fetch(location.href, { signal }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (reply.redirected) throw new Error("You are no longer logged in.");
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.ok) return page;
  throw new Error(page.querySelector("[role=alert]")?.textContent ?? `Error ${reply.status}.`);
}

async function refresh() {
  try {
    if (document.hidden) return;
    const page = await load();
    keepingPlace(() => {
      for (const part of parts()) morph(part, page.getElementById(part.id) ?? part);
    });
    [updated, stale.hidden] = [new Date(), true];
  } catch (error) {
    const words = `This page is stale: it shows ${updated.toLocaleTimeString()}. ${error.message}`;
    if (stale.textContent !== words) stale.textContent = words;
    stale.hidden = false;
  } finally {
    if (parts().length) setTimeout(refresh, SECONDS * 1000);
  }
}

if (parts().length) setTimeout(refresh, SECONDS * 1000);
