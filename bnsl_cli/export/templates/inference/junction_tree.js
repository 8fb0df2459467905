// Exact marginals of one network. `evidence` maps a variable's index to {value, isIntervention}.

const COST_PER_TABLE_CELL = 20;

const tablesByDistribution = new WeakMap();

const countCells = (scope, cardinalities) => scope.reduce((product, variable) => product * cardinalities[variable], 1);

/** Return the junction tree of `network` by min-fill elimination, or null if its cliques and tables exceed `maxCellCount` in total. */
function buildJunctionTree(network, maxCellCount) {
  const cardinalities = network.states.map((states) => states.length);
  const neighbours = cardinalities.map(() => new Set());
  const connectPairwise = (scope) => scope.forEach((a) => scope.forEach((b) => a === b || neighbours[a].add(b)));
  // The cost is the number of fill-in edges. The size of the separator's table breaks ties.
  const computeEliminationCost = (variable) => {
    let fillInCount = 0;
    for (const a of neighbours[variable]) for (const b of neighbours[variable]) fillInCount += a < b && !neighbours[a].has(b);
    return fillInCount + Math.log(countCells([...neighbours[variable]], cardinalities)) / 100;
  };
  network.parents.forEach((parents, child) => connectPairwise([...parents, child]));
  const costs = cardinalities.map((_, variable) => computeEliminationCost(variable));
  const cliques = [];
  const eliminationIndices = [];
  let totalCellCount = network.parents.reduce((sum, parents, child) => sum + COST_PER_TABLE_CELL * countCells([...parents, child], cardinalities), 0);
  while (cliques.length < cardinalities.length) {
    const variable = costs.indexOf(Math.min(...costs));
    const separator = [...neighbours[variable]];
    const cellCount = countCells([variable, ...separator], cardinalities);
    totalCellCount += cellCount;
    if (totalCellCount > maxCellCount) return null;
    eliminationIndices[variable] = cliques.length;
    cliques.push({ variable, separator, cellCount, families: [] });
    connectPairwise(separator);
    separator.forEach((neighbour) => neighbours[neighbour].delete(variable));
    separator.forEach((neighbour) => (costs[neighbour] = computeEliminationCost(neighbour)));
    costs[variable] = Infinity;
  }
  const findContainingClique = (scope) => cliques[Math.min(...scope.map((variable) => eliminationIndices[variable]))];
  network.parents.forEach((parents, child) => findContainingClique([...parents, child]).families.push(child));
  for (const clique of cliques) clique.parent = clique.separator.length ? findContainingClique(clique.separator) : null;
  return { network, cardinalities, cliques, totalCellCount };
}

/** Call visitCell(index in the table of `clique`, index in a table over `subscope`) for each cell, in row-major order. */
function iterateCells(clique, subscope, cardinalities, visitCell) {
  const scope = [clique.variable, ...clique.separator];
  const codes = scope.map(() => 0);
  const strides = scope.map((variable) =>
    subscope.includes(variable) ? countCells(subscope.slice(subscope.indexOf(variable) + 1), cardinalities) : 0);
  for (let cell = 0, subscopeCell = 0; cell < clique.cellCount; cell++) {
    visitCell(cell, subscopeCell);
    for (let k = scope.length - 1; k >= 0; k--) {
      subscopeCell += strides[k];
      if (++codes[k] < cardinalities[scope[k]]) break;
      subscopeCell -= strides[k] * codes[k];
      codes[k] = 0;
    }
  }
}

/** Return the dense conditional probability table of `distribution`, in row-major order with the child last. */
function tabulateDistribution(distribution, parentCardinalities) {
  const table = [];
  const codes = parentCardinalities.map(() => 0);
  for (let k = 0; k >= 0; ) {
    table.push(...distribution.computeProbabilities(codes));
    for (k = codes.length - 1; k >= 0 && ++codes[k] === parentCardinalities[k]; k--) codes[k] = 0;
  }
  return Float64Array.from(table);
}

/** Return marginals[variable][state] given `evidence`, by Hugin message passing on a junction tree. */
function computeExactMarginals({ network, cardinalities, cliques }, evidence) {
  const potentials = new Map(cliques.map((clique) => [clique, new Float64Array(clique.cellCount).fill(1)]));
  const upwardMessages = new Map();
  const multiplyPotential = (clique, subscope, factor) => {
    const potential = potentials.get(clique);
    let maximum = 0;
    iterateCells(clique, subscope, cardinalities, (cell, subscopeCell) => {
      potential[cell] *= factor[subscopeCell];
      maximum = Math.max(maximum, potential[cell]);
    });
    // Without rescaling, a product of hundreds of messages would underflow.
    if (maximum < 1e-30) potential.forEach((value, cell) => (potential[cell] = value / maximum));
  };
  const marginalisePotential = (clique, subscope) => {
    const potential = potentials.get(clique);
    const sums = new Float64Array(countCells(subscope, cardinalities));
    iterateCells(clique, subscope, cardinalities, (cell, subscopeCell) => (sums[subscopeCell] += potential[cell]));
    const total = sums.reduce((a, b) => a + b);
    return sums.map((sum) => sum / total);
  };
  for (const clique of cliques) {
    for (const child of clique.families.filter((variable) => !evidence.get(variable)?.isIntervention)) {
      const distribution = network.distributions[child];
      const parents = network.parents[child];
      if (!tablesByDistribution.has(distribution))
        tablesByDistribution.set(distribution, tabulateDistribution(distribution, parents.map((parent) => cardinalities[parent])));
      multiplyPotential(clique, [...parents, child], tablesByDistribution.get(distribution));
    }
    const assignment = evidence.get(clique.variable);
    if (assignment) {
      const indicator = network.states[clique.variable].map((_, state) => +(state === assignment.value));
      multiplyPotential(clique, [clique.variable], indicator);
    }
    if (clique.parent) {
      const message = marginalisePotential(clique, clique.separator);
      upwardMessages.set(clique, message);
      multiplyPotential(clique.parent, clique.separator, message);
    }
  }
  const marginals = [];
  for (const clique of [...cliques].reverse()) {
    if (clique.parent) {
      const upwardMessage = upwardMessages.get(clique);
      const separatorMarginal = marginalisePotential(clique.parent, clique.separator);
      const downwardMessage = separatorMarginal.map((probability, cell) => probability && probability / upwardMessage[cell]);
      multiplyPotential(clique, clique.separator, downwardMessage);
    }
    marginals[clique.variable] = marginalisePotential(clique, [clique.variable]);
  }
  return marginals;
}
