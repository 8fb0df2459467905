// A layered layout of any part of the network. `along` is the axis that arcs follow, and `across` is the other one.

const LAYOUT = { layerGap: 46, nodeGap: 16, arcGap: 9, margin: 14, sweepCount: 9, maxArcsForSearch: 150 };

/** Return the variables that share an arc with `variable`, in the order of the arcs. */
function listNeighbours({ arcs }, variable) {
  return arcs.flatMap(({ parent, child }) => (parent === variable ? [child] : child === variable ? [parent] : []));
}

/**
 * Return the layout {width, height, corners, routes} that is largest when fitted to `viewSize`. `sizes` maps each node to its
 * [width, height], and `corners` to its top left point. A route is a list of points, with two for each layer that the arc touches.
 */
function computeLayout(sizes, arcs, viewSize) {
  const factors = arcs.length > LAYOUT.maxArcsForSearch ? [1.5] : [0.6, 0.9, 1.2, 1.6, 2.4];
  const capacities = new Set(factors.map((factor) => Math.max(Math.round(factor * Math.sqrt(sizes.size)), 2)));
  const layouts = [...capacities].reverse().flatMap((capacity) => [1, 0].map((along) => arrangeLayers(sizes, arcs, capacity, along)));
  const computeScale = ({ width, height }) => Math.min(viewSize[0] / width, viewSize[1] / height, 1);
  return layouts.reduce((best, layout) => (computeScale(layout) > 1.03 * computeScale(best) ? layout : best));
}

/**
 * Return a map from each of `nodes` to a layer after those of its parents, with at most `capacity` nodes in a layer.
 * The ends of an undirected arc may come in either order.
 */
function assignLayers(nodes, allArcs, capacity) {
  const layers = new Map(), counts = [];
  const arcs = allArcs.filter((arc) => arc.is_directed), undirectedGraph = { arcs: allArcs.filter((arc) => !arc.is_directed) };
  const isUnavailable = (node, layer) => counts[layer] >= capacity || listNeighbours(undirectedGraph, node).some((other) => layers.get(other) === layer);
  const moveNode = (node, layer) => {
    if (layers.has(node)) counts[layers.get(node)]--;
    counts[layer] = (counts[layer] ?? 0) + 1;
    layers.set(node, layer);
  };
  const assignLayer = (node) => {
    if (!layers.has(node)) {
      let layer = Math.max(-1, ...arcs.filter(({ child }) => child === node).map(({ parent }) => assignLayer(parent))) + 1;
      while (isUnavailable(node, layer)) layer++;
      moveNode(node, layer);
    }
    return layers.get(node);
  };
  for (const { parent, child } of allArcs) [parent, child].forEach(assignLayer);
  // A node with more children than parents shortens the arcs by moving towards its children.
  for (const node of [...layers.keys()].reverse()) {
    const childLayers = arcs.filter(({ parent }) => parent === node).map(({ child }) => layers.get(child));
    if (childLayers.length <= arcs.filter(({ child }) => child === node).length) continue;
    let layer = Math.min(...childLayers) - 1;
    while (layer > layers.get(node) && isUnavailable(node, layer)) layer--;
    moveNode(node, layer);
  }
  nodes.forEach(assignLayer);
  return layers;
}

/** Sort `items` by their `target`, and give them the nearest positions that do not overlap, by pooling adjacent violators. */
function positionItems(items) {
  items.sort((first, second) => first.target - second.target);
  const blocks = [];
  let offset = 0;
  for (const item of items) {
    item.offset = offset + item.extent / 2;
    offset += item.extent;
    let block = { shift: item.target - item.offset, items: [item] };
    while (blocks.at(-1)?.shift > block.shift) {
      const previous = blocks.pop(), merged = previous.items.concat(block.items);
      block = { shift: (previous.shift * previous.items.length + block.shift * block.items.length) / merged.length, items: merged };
    }
    blocks.push(block);
  }
  for (const block of blocks) for (const item of block.items) item.position = item.offset + block.shift;
}

/** Return the layout with at most `capacity` nodes in a layer, whose arcs follow the axis `along`: 0 for x, or 1 for y. */
function arrangeLayers(sizes, arcs, capacity, along) {
  const across = 1 - along, layers = [], itemsByNode = new Map();
  const addItem = (layer, size, gap) => {
    const item = { layer, size, extent: size[across] + gap, position: 0, before: [], after: [] };
    (layers[layer] ??= []).push(item);
    return item;
  };
  for (const [node, layer] of assignLayers([...sizes.keys()], arcs, capacity)) itemsByNode.set(node, addItem(layer, sizes.get(node), LAYOUT.nodeGap));
  const chains = arcs.map(({ parent, child }) => {
    const [first, last] = [itemsByNode.get(parent), itemsByNode.get(child)].sort((one, other) => one.layer - other.layer);
    const chain = [first];
    while (chain.at(-1) !== last) {
      const previous = chain.at(-1), item = previous.layer + 1 === last.layer ? last : addItem(previous.layer + 1, [0, 0], LAYOUT.arcGap);
      previous.after.push(item);
      item.before.push(previous);
      chain.push(item);
    }
    return chain;
  });
  const occupiedLayers = layers.filter(Boolean);
  for (let sweep = 0; sweep < LAYOUT.sweepCount; sweep++)
    for (const items of sweep % 2 ? [...occupiedLayers].reverse() : occupiedLayers) {
      for (const item of items) {
        const neighbours = sweep >= LAYOUT.sweepCount - 2 ? [...item.before, ...item.after] : sweep % 2 ? item.after : item.before;
        // The factor pulls the layers towards one axis, which keeps the picture compact.
        item.target = 0.85 * (neighbours.length ? computeMean(neighbours.map(({ position }) => position)) : item.position);
      }
      positionItems(items);
    }

  const origin = Math.min(...occupiedLayers.map(([first]) => first.position - first.extent / 2)) - LAYOUT.margin;
  const breadth = Math.max(...occupiedLayers.map((items) => items.at(-1).position + items.at(-1).extent / 2)) + LAYOUT.margin - origin;
  let length = LAYOUT.margin;
  for (const items of occupiedLayers) {
    const depth = Math.max(...items.map(({ size }) => size[along]));
    for (const item of items) Object.assign(item, { start: length, end: length + depth, centre: length + depth / 2 });
    length += depth + LAYOUT.layerGap;
  }
  const makePoint = (alongValue, acrossValue) => (along ? [acrossValue - origin, alongValue] : [alongValue, acrossValue - origin]);
  /** Return the position at which the arc to `neighbour`, one of `neighbours`, meets `item`. */
  const findPort = (item, neighbours, neighbour) => {
    const rank = neighbours.filter(({ position }) => position < neighbour.position).length;
    return item.position + (rank - (neighbours.length - 1) / 2) * Math.min(22, (0.8 * item.size[across]) / neighbours.length);
  };
  const routes = chains.map((chain) => chain.flatMap((item, index) => {
    const [isFirst, isLast] = [index === 0, index === chain.length - 1], halfDepth = item.size[along] / 2;
    const position = isFirst ? findPort(item, item.after, chain[1]) : findPort(item, item.before, chain[index - 1]);
    return [makePoint(isFirst ? item.centre + halfDepth : item.start, position), makePoint(isLast ? item.centre - halfDepth : item.end, position)];
  }));
  const corners = new Map([...itemsByNode].map(([node, { centre, position, size }]) => [node, makePoint(centre - size[along] / 2, position - size[across] / 2)]));
  const [width, height] = makePoint(length - LAYOUT.layerGap + LAYOUT.margin, breadth + origin).map(Math.ceil);
  return { width, height, corners, routes, along };
}
