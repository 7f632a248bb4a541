// Has the server index a run while its reader types, and marks the text on an episode's page.
const box = document.querySelector("[data-index]");

async function index() {
  const reply = await fetch(box.dataset.index).catch(() => null);
  if (reply?.ok && (await reply.json()).pending) await index();
}

if (document.getElementById("pending")) index();
else box?.addEventListener("focus", index, { once: true });

const MOST_MARKS = 2000;
const episode = document.querySelector("[data-found]");
if (episode && CSS.highlights) {
  const literal = episode.dataset.found.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = "words" in episode.dataset;
  const pattern = new RegExp(whole ? `(?<!\\w)${literal}(?!\\w)` : literal, "gi");
  const texts = document.createTreeWalker(episode, NodeFilter.SHOW_TEXT);
  const marks = new Highlight();
  while (marks.size < MOST_MARKS && texts.nextNode()) {
    const node = texts.currentNode;
    if (!node.parentElement.closest("pre, .prose, .facts, .why, .check")) continue;
    for (const { index, 0: found } of node.data.matchAll(pattern)) {
      const ends = { startOffset: index, endOffset: index + found.length };
      marks.add(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
    }
  }
  CSS.highlights.set("found", marks);
}
