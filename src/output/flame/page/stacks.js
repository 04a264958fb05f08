// The profile's stacks, and the tree of boxes over them. A box finds its children only when it
// gets wide enough to show them, so the work follows the screen and not the size of the profile.

// As in enum frame_flag.
const KERNEL = 1,
  INFERRED = 4,
  TRUNCATED = 8,
  LOST = 16,
  INLINED = 128;

class Stacks {
  /** The nodes come in preorder, each as its depth, label, weight and count. */
  constructor(data) {
    this.roots = data.roots;
    this.frames = data.frames.map(([name, module, flags]) => ({ name, module, flags }));
    this.baseStart = data.nodes.length / 4;
    const numbers = data.nodes.concat(data.baseNodes),
      size = (this.size = numbers.length / 4);
    this.parent = new Int32Array(size);
    this.label = new Int32Array(size);
    this.self = new Float64Array(size);
    this.count = new Float64Array(size);
    const path = [-1];
    for (let i = 0; i < size; i++) {
      const depth = numbers[4 * i];
      path[depth + 1] = i;
      this.parent[i] = path[depth];
      this.label[i] = numbers[4 * i + 1];
      this.self[i] = numbers[4 * i + 2];
      this.count[i] = numbers[4 * i + 3];
    }
    this.total = this.self.slice();
    this.totalCount = this.count.slice();
    this.end = Int32Array.from({ length: size }, (_, i) => i + 1); // of the node's subtree
    for (let i = size - 1; i >= 0; i--) {
      const parent = this.parent[i];
      if (parent < 0) continue;
      this.total[parent] += this.total[i];
      this.totalCount[parent] += this.totalCount[i];
      this.end[parent] = Math.max(this.end[parent], this.end[i]);
    }
    // A base is often another build, so only the names of its functions can match.
    const compares = this.baseStart < size;
    this.frameKeys = this.frames.map((frame, i) => (compares ? "f" + frame.name : i));
  }

  /** The root nodes for which keeps(root, isBase) holds. */
  rootNodes(keeps) {
    const nodes = [];
    for (let i = 0; i < this.size; i = this.end[i])
      if (keeps(this.roots[this.label[i]], i >= this.baseStart)) nodes.push(i);
    return nodes;
  }

  /** The weight of the stacks below the roots that hold a frame marked in `matches`. */
  matchedWeight(roots, matches) {
    let weight = 0;
    for (const root of roots.filter(node => node < this.baseStart)) {
      for (let i = root + 1; i < this.end[root];) {
        const hit = matches[this.label[i]];
        if (hit) weight += this.total[i];
        i = hit ? this.end[i] : i + 1;
      }
    }
    return weight;
  }
}

/** All nodes at the end of one path of names: toward callees, or toward callers if `inverted`. */
class Box {
  constructor(stacks, inverted, parent, frame, label = -1) {
    Object.assign(this, { stacks, inverted, parent, frame, label });
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = this.base = this.self = this.count = this.totalCount = 0;
    this.nodes = [];
    this.origins = []; // when inverted: where the stack through each node ends
    this.known = null;
  }

  static top(stacks, roots, inverted) {
    const box = new Box(stacks, inverted, null, { name: "all", module: "", flags: 0 });
    box.nodes = roots;
    for (const root of roots) box.weigh(root, stacks.total[root], stacks.totalCount[root]);
    return box;
  }

  /** With a base it counts both profiles, so that what has vanished shows too. */
  get size() {
    return this.weight + this.base;
  }

  weigh(node, weight, totalCount) {
    if (node >= this.stacks.baseStart) {
      this.base += weight;
      return;
    }
    this.weight += weight;
    this.totalCount += totalCount;
    this.self += this.stacks.self[node];
    this.count += this.stacks.count[node];
  }

  /** Calls visit(node, origin) for each node of each child. */
  eachNeighbour(visit) {
    const { parent, end, self } = this.stacks;
    this.nodes.forEach((node, index) => {
      if (!this.inverted && !this.parent) {
        visit(node);
      } else if (!this.inverted) {
        for (let i = node + 1; i < end[node]; i = end[i]) visit(i);
      } else if (!this.parent) {
        for (let i = node; i < end[node]; i++) if (self[i]) visit(i, i);
      } else if (parent[node] >= 0) {
        visit(parent[node], this.origins[index]);
      }
    });
  }

  /** The widest comes first. */
  get children() {
    if (this.known) return this.known;
    const { stacks, inverted } = this,
      byKey = new Map();
    this.eachNeighbour((node, origin) => {
      const label = stacks.label[node],
        isRoot = stacks.parent[node] < 0;
      const key = isRoot ? "c" + stacks.roots[label].command : stacks.frameKeys[label];
      let child = byKey.get(key);
      if (!child) {
        const name = isRoot && (stacks.roots[label].command || "[unnamed]");
        child = isRoot
          ? new Box(stacks, inverted, this, { name, module: "", flags: 0 })
          : new Box(stacks, inverted, this, stacks.frames[label], label);
        byKey.set(key, child);
      }
      child.nodes.push(node);
      if (inverted) {
        child.origins.push(origin);
        child.weigh(node, stacks.self[origin], stacks.count[origin]);
      } else {
        child.weigh(node, stacks.total[node], stacks.totalCount[node]);
      }
    });
    this.nodes = this.origins = null;
    this.known = [...byKey.values()].filter(box => box.size).sort((a, b) => b.size - a.size);
    return this.known;
  }
}
