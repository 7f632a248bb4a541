// Opens a structure as a model to turn and zoom. plotly.js draws it, and is loaded on first use.
const GREY = "#8b94a3";
let loading;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function loadPlotly(styleIds) {
  return (loading ??= new Promise((onload, fail) => {
    // These keep it from adding inline styles. episodes.css has the few rules that it needs.
    document.head.append(...styleIds.map((id) => element("meta", { id, className: "no-inline-styles" })));
    const onerror = () => {
      loading = undefined;
      fail(new Error("The viewer could not be loaded."));
    };
    document.head.append(element("script", { src: "/static/plotly.js", onload, onerror }));
  }));
}

const rgb = (colour) => `rgb(${colour.map((part) => Math.round(225 * part + 15))})`;

// Adds the part of a ball between two longitudes, given in turns. Its axis points at the viewer.
function addSlice(mesh, { at, radius }, from, to, rings) {
  const segments = Math.ceil(2 * rings * (to - from)), first = mesh.x.length;
  for (let ring = 0; ring <= rings; ring++) {
    for (let segment = 0; segment <= segments; segment++) {
      const polar = (Math.PI * ring) / rings;
      const around = 2 * Math.PI * (from + ((to - from) * segment) / segments);
      mesh.x.push(at[0] + radius * Math.cos(polar));
      mesh.y.push(at[1] + radius * Math.sin(polar) * Math.sin(around));
      mesh.z.push(at[2] + radius * Math.sin(polar) * Math.cos(around));
      if (ring === rings || segment === segments) continue;
      const corner = first + ring * (segments + 1) + segment, below = corner + segments + 1;
      mesh.i.push(corner, corner + 1);
      mesh.j.push(corner + 1, below + 1);
      mesh.k.push(below, below);
    }
  }
}

// One mesh for each element. A shared site is sliced by occupancy.
function balls({ atoms, colours }) {
  const rings = atoms.length <= 200 ? 12 : atoms.length <= 1500 ? 6 : 4, meshes = new Map();
  for (const atom of atoms) {
    const total = Object.values(atom.shares).reduce((sum, share) => sum + share);
    let from = 0;
    for (const [name, share] of [...Object.entries(atom.shares), ["vacant", 1 - total]]) {
      if (share < 0.005) continue;
      if (!meshes.has(name)) meshes.set(name, { x: [], y: [], z: [], i: [], j: [], k: [] });
      addSlice(meshes.get(name), atom, from, (from += share / Math.max(total, 1)), rings);
    }
  }
  const lighting = { ambient: 0.72, diffuse: 0.5, specular: 0.25, roughness: 0.4 };
  Object.assign(lighting, { facenormalsepsilon: 0, vertexnormalsepsilon: 0 });
  return [...meshes].map(([name, mesh]) => (
    { type: "mesh3d", name, ...mesh, color: rgb(colours[name] ?? [1, 1, 1]), lighting }
  ));
}

function lines(pairs, width) {
  const [x, y, z] = [0, 1, 2].map((axis) => pairs.flatMap(([a, b]) => [a[axis], b[axis], null]));
  return { type: "scatter3d", mode: "lines", x, y, z, line: { color: GREY, width } };
}

// A cube around everything, so that an ångström is as long on each axis.
function layout({ atoms, edges }) {
  const points = [...atoms.map((atom) => atom.at), ...edges.flat()];
  const ends = [0, 1, 2].map((axis) => {
    const values = points.map((point) => point[axis]).sort((a, b) => a - b);
    return [values[0], values.at(-1)];
  });
  const half = Math.max(...ends.map(([low, high]) => high - low)) / 2 + 0.9;
  const [xaxis, yaxis, zaxis] = ends.map(([low, high]) => (
    { visible: false, range: [(low + high) / 2 - half, (low + high) / 2 + half] }
  ));
  const camera = { eye: { x: 1.8, y: 0, z: 0 } };
  return {
    scene: { xaxis, yaxis, zaxis, camera, aspectmode: "cube", dragmode: "orbit", hovermode: false },
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
  };
}

function legend(colours) {
  return Object.entries(colours).map(([name, colour]) => {
    const dot = element("i");
    dot.style.background = rgb(colour);
    return element("span", {}, dot, name);
  });
}

async function draw(address, stage, footer) {
  const reply = await fetch(address);
  const model = reply.ok ? await reply.json() : { problem: "It cannot be read now." };
  if (model.problem) throw new Error(model.problem);
  if (!element("canvas").getContext("webgl")) throw new Error("This browser has no WebGL.");
  await loadPlotly(model.style_ids);
  if (!stage.isConnected) return;
  const traces = [...balls(model), lines(model.bonds, 6), lines(model.edges, 2)];
  const options = { displayModeBar: false, responsive: true, scrollZoom: true };
  await Plotly.newPlot(stage, traces, layout(model), options);
  const [title, cell] = model.caption;
  footer.replaceChildren(element("p", { className: "legend" }, ...legend(model.colours)));
  footer.append(element("b", {}, title), element("span", { className: "line muted" }, cell));
}

// plotly.js takes no pinch, so a touch screen needs these.
function zoomButtons(stage) {
  return [["+", "Zoom in", 0.8], ["−", "Zoom out", 1.25]].map(([sign, ariaLabel, factor]) => {
    const onclick = () => {
      if (!stage.layout) return;
      const { eye, center = {} } = stage.layout.scene.camera;
      const nearer = Object.entries(eye).map(([axis, at]) => (
        [axis, at * factor + (center[axis] ?? 0) * (1 - factor)]
      ));
      Plotly.relayout(stage, { "scene.camera.eye": Object.fromEntries(nearer) });
    };
    return element("button", { className: "quiet", ariaLabel, onclick }, sign);
  });
}

function open(address) {
  const stage = element("div", { className: "stage" }), footer = element("footer", {}, "Loading…");
  const close = element("button", { className: "quiet", onclick: () => dialog.close() }, "Close");
  const help = element("small", {}, "Drag to turn, and scroll to zoom.");
  const dialog = element("dialog", { className: "model", ariaLabel: "The structure" });
  dialog.append(element("header", {}, help, ...zoomButtons(stage), close), stage, footer);
  dialog.onclose = () => {
    window.Plotly?.purge(stage);
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
  draw(address, stage, footer).catch((error) => footer.replaceChildren(error.message));
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-model]");
  if (button) open(button.dataset.model);
});

// The picture of a structure that cannot be read is a low strip of text.
function offerModel(picture) {
  const button = picture.nextElementSibling;
  if (picture.naturalHeight < picture.naturalWidth / 4 && button?.dataset.model) button.remove();
}

document.addEventListener("load", ({ target }) => target.matches?.("img.structure") && offerModel(target), true);
document.querySelectorAll("img.structure").forEach(offerModel);
