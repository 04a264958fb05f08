// The boxes of a graph. Each stands for all nodes at the end of one path of functions, and finds
// its children only when asked, so the work follows the screen and not the size of the profile.

class Box {
  /**
   * Toward callees, a box weighs the totals of its nodes. Toward callers, each node has an origin,
   * where its way up began, and the box weighs what `tree.measure` says of those.
   */
  constructor(tree, parent, key) {
    this.tree = tree;
    this.parent = parent;
    this.key = key;
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = this.base = 0;
    this.inferred = 0; // the size of the nodes that are
    this.commonFlags = ~0;
    this.members = 0; // a list in `tree.lists`
    this.known = null;
  }

  /** The top of the graph of everything, toward callees or from where stacks end. */
  static all(selection, goesUp) {
    const tree = new BoxTree(selection, goesUp, goesUp ? "self" : "total");
    const box = new Box(tree, null, selection.profile.names.length - 1);
    box.weight = selection.now.whole;
    box.base = selection.base?.whole ?? 0;
    box.commonFlags = 0;
    box.members = tree.lists.prepend(0, 0, 0);
    return box;
  }

  /** One function with all that runs in or below it, as in `report --focus`. */
  static focus(selection, goesUp, key) {
    const box = new Box(new BoxTree(selection, goesUp, "total"), null, key);
    for (const node of selection.outermost(key)) box.add(node, node);
    return box;
  }

  get names() {
    return this.tree.profile.names[this.key];
  }

  /** Those that all its nodes have. */
  get flags() {
    return this.members ? this.commonFlags : 0;
  }

  /** With a base it counts both profiles, so that what has vanished shows too. */
  get size() {
    return this.weight + this.base;
  }

  /** The keys that lead here from the top. */
  get path() {
    const keys = [];
    for (let box = this; box.parent; box = box.parent) keys.push(box.key);
    return keys.reverse();
  }

  /** The box at the end of the path, or as far along it as there is one. */
  follow(path) {
    let box = this;
    for (const key of path) {
      const child = box.children.find(child => child.key === key);
      if (!child) break;
      box = child;
    }
    return box;
  }

  add(node, origin) {
    const { weights, baseWeights, profile, lists } = this.tree;
    const base = baseWeights ? baseWeights[origin] : 0;
    if (!weights[origin] && !base) return;
    this.weight += weights[origin];
    this.base += base;
    this.commonFlags &= profile.flags[node];
    if (profile.flags[node] & INFERRED) this.inferred += weights[origin] + base;
    this.members = lists.prepend(node, origin, this.members);
  }

  /** Calls visit(node, origin) for each of its nodes. */
  each(visit) {
    this.tree.lists.each(this.members, visit);
  }

  /** The sum of a list by node. */
  sum(list) {
    let sum = 0;
    this.each(node => (sum += list[node]));
    return sum;
  }

  /** The widest comes first. */
  get children() {
    return (this.known ??= this.findChildren());
  }

  findChildren() {
    const { tree } = this;
    const { parent, end, key, size } = tree.profile;
    const { weights, baseWeights, childByKey } = tree;
    const children = [];
    const visit = (node, origin) => {
      if (!weights[origin] && !baseWeights?.[origin]) return;
      if (!childByKey[key[node]])
        children.push((childByKey[key[node]] = new Box(tree, this, key[node])));
      childByKey[key[node]].add(node, origin);
    };
    if (!tree.goesUp) {
      this.each(node => {
        for (let i = node + 1; i < end[node]; i = end[i]) visit(i, i);
      });
    } else if (!this.parent && tree.measure === "self") {
      for (let node = 1; node < size; node++) visit(node, node);
    } else {
      this.each((node, origin) => parent[node] > 0 && visit(parent[node], origin));
    }
    for (const child of children) childByKey[child.key] = null;
    return children.sort((a, b) => b.size - a.size || a.key - b.key);
  }
}

/** What the boxes of one graph share. */
class BoxTree {
  constructor(selection, goesUp, measure) {
    Object.assign(this, { selection, goesUp, measure, profile: selection.profile });
    this.weights = selection.now[measure];
    this.baseWeights = selection.base?.[measure];
    this.lists = new NodeLists();
    this.childByKey = new Array(this.profile.names.length).fill(null); // while they are gathered
  }
}

/** Linked lists of nodes and their origins. An array for each box would keep the collector busy. */
class NodeLists {
  constructor() {
    this.cells = new Int32Array(1024);
    this.used = 1; // 0 is the empty list
  }

  prepend(node, origin, list) {
    if (this.used + 3 > this.cells.length) {
      const larger = new Int32Array(4 * this.cells.length);
      larger.set(this.cells);
      this.cells = larger;
    }
    const { cells, used } = this;
    cells[used] = node;
    cells[used + 1] = origin;
    cells[used + 2] = list;
    this.used += 3;
    return used;
  }

  each(list, visit) {
    for (const { cells } = this; list; list = cells[list + 2]) visit(cells[list], cells[list + 1]);
  }
}
