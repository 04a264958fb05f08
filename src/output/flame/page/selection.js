// The weights of the parts that the reader has chosen: by node, and by function as in `report`.

/** Those of the input, or of its base. */
class Weights {
  /** keeps(part) says which parts count. */
  constructor(profile, keeps) {
    const { size, parent, shares } = profile;
    const isKept = Uint8Array.from(profile.parts, keeps);
    const self = (this.self = new Float64Array(size));
    const count = (this.count = new Float64Array(size));
    const { nodes, parts, weights, counts } = shares;
    for (let i = 0; i < nodes.length; i++) {
      if (!isKept[parts[i]]) continue;
      self[nodes[i]] += weights[i];
      count[nodes[i]] += counts[i];
    }
    const total = (this.total = self.slice());
    for (let node = size - 1; node > 0; node--) total[parent[node]] += total[node];
    this.whole = total[0];
    this.addUpByKey(profile);
  }

  addUpByKey({ size, key, end, quality, names }) {
    const [self, total, count] = [0, 0, 0].map(() => new Float64Array(names.length));
    const qualities = (this.qualities = new Float64Array(QUALITIES.length));
    const countedUntil = new Int32Array(names.length); // so that recursion counts once
    for (let node = 0; node < size; node++) {
      const own = key[node];
      self[own] += this.self[node];
      count[own] += this.count[node];
      qualities[quality[node]] += this.self[node];
      if (node < countedUntil[own]) continue;
      countedUntil[own] = end[node];
      total[own] += this.total[node];
    }
    this.byKey = { self, total, count };
    this.wholeCount = count.reduce((sum, part) => sum + part, 0);
  }

  scaleTo(whole) {
    if (!this.whole) return;
    for (const list of [this.self, this.total, ...Object.values(this.byKey)])
      for (let i = 0; i < list.length; i++) list[i] = (list[i] * whole) / this.whole;
    this.whole = whole;
  }
}

class Selection {
  constructor(profile, eventIndex, keeps) {
    const side = isBase =>
      new Weights(
        profile,
        part => part.event === eventIndex && part.isBase === isBase && keeps(part),
      );
    this.profile = profile;
    this.event = profile.events[eventIndex];
    this.now = side(false);
    this.base = profile.compares ? side(true) : null;
    this.unscaledBase = this.base?.whole;
    if (profile.normalises) this.base.scaleTo(this.now.whole);
    this.largestChange = 0;
    for (let node = 0; this.base && node < profile.size; node++) {
      const change = Math.abs(this.now.total[node] - this.base.total[node]);
      if (change > this.largestChange) this.largestChange = change;
    }
  }

  /** A function's "self", "total" or "count". With a base, how much that grew. */
  measure(key, kind) {
    return this.now.byKey[kind][key] - Math.round(this.base?.byKey[kind][key] ?? 0);
  }

  /** As a share of the whole, or of the base's. */
  share(measure) {
    return this.base ? percentChange(measure, this.base.whole) : percent(measure, this.now.whole);
  }

  amount(measure) {
    const format = weight => amount(this.event, weight);
    return this.base ? signed(measure, format) : format(measure);
  }

  count(measure) {
    return this.base ? signed(measure, grouped) : grouped(measure);
  }

  ran(key) {
    return Boolean(
      this.now.byKey.total[key] || this.now.byKey.count[key] || this.base?.byKey.total[key],
    );
  }

  /** The nodes that have the key, without those that are below another such. */
  outermost(key) {
    const { end, key: keys } = this.profile;
    const nodes = [];
    for (let node = keys.indexOf(key); node >= 0; node = keys.indexOf(key, end[node]))
      nodes.push(node);
    return nodes;
  }

  /** The keys on the way to the heaviest node that has this one. */
  heaviestPath(key) {
    const size = node => this.now.total[node] + (this.base?.total[node] ?? 0);
    const heaviest = this.outermost(key).reduce((a, b) => (size(b) > size(a) ? b : a));
    const path = [];
    for (let node = heaviest; node > 0; node = this.profile.parent[node])
      path.push(this.profile.key[node]);
    return path.reverse();
  }

  /** The function that a report would list first, or undefined. */
  hottest() {
    let best;
    const weight = key => (key === undefined ? -1 : Math.abs(this.measure(key, "self")));
    for (let key = 0; key < this.profile.functionCount; key++)
      if (this.ran(key) && weight(key) > weight(best)) best = key;
    return best;
  }
}
