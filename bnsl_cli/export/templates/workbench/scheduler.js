// Inference in short tasks, so that the page stays responsive, with a cache of the recent scenarios.

const TASK_MILLISECONDS = 30;
const MIN_RENDER_INTERVAL_MILLISECONDS = 250;
const MAX_CACHED_QUERIES = 6;

class QueryScheduler {
  queries = new Map();
  activeQueries = [];
  timeoutId = null;

  /** `onProgress` is called when an active query has a new result, and when the last one is done. */
  constructor(ensemble, onProgress) {
    Object.assign(this, { ensemble, onProgress });
  }

  /** Return the query {result, isDone} for each of `evidenceMaps`, and work on these, in order, instead of any others. */
  activateQueries(evidenceMaps) {
    this.activeQueries = evidenceMaps.map((evidence) => {
      const key = JSON.stringify([...evidence].sort(([first], [second]) => first - second));
      const query = this.queries.get(key) ?? { generator: estimateAnswers(this.ensemble, new Map(evidence)), result: null, isDone: false };
      this.queries.delete(key);
      this.queries.set(key, query);
      return query;
    });
    for (const key of [...this.queries.keys()].slice(0, -MAX_CACHED_QUERIES)) this.queries.delete(key);
    this.lastRenderTime = -Infinity;
    clearTimeout(this.timeoutId);
    this.timeoutId = setTimeout(() => this.runTask());
    return this.activeQueries;
  }

  /** Return a query without a result if there is one, or else the first that is not done. */
  selectQuery() {
    return this.activeQueries.find((query) => !query.result) ?? this.activeQueries.find((query) => !query.isDone);
  }

  runTask() {
    const deadline = performance.now() + TASK_MILLISECONDS;
    for (let query; (query = this.selectQuery()) && performance.now() < deadline; ) {
      const { value, done } = query.generator.next();
      query.isDone = done;
      if (value) [query.result, this.hasNewResult] = [value, true];
    }
    const isIdle = !this.selectQuery();
    if (isIdle || (this.hasNewResult && performance.now() > this.lastRenderTime + MIN_RENDER_INTERVAL_MILLISECONDS)) {
      this.onProgress();
      [this.lastRenderTime, this.hasNewResult] = [performance.now(), false];
    }
    if (!isIdle) this.timeoutId = setTimeout(() => this.runTask());
  }
}
