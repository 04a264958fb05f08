// The profile as html.c writes it: one tree of all stacks, which never changes.
//
// Nodes are numbered in preorder, and node 0 stands above the commands. A node's weight comes in
// shares, one for each part: an event, a thread and a slot of time, of the input or of its base.

// As in enum frame_flag.
const KERNEL = 1;
const INFERRED = 4;
const TRUNCATED = 8;
const LOST = 16;
const INLINED = 128;
const DOUBT_SHIFT = 8;

// As wait_frame_name() has them.
const WAITS = ["[blocked]", "[preempted]", "[waiting]"];

// A stack has the last of these that any of its frames has.
const QUALITIES = ["exact", "inferred", "truncated", "lost"];
const qualityOf = flags => (flags & LOST ? 3 : flags & TRUNCATED ? 2 : flags & INFERRED ? 1 : 0);

class Profile {
  constructor(data, columns) {
    const { title, baseTitle, normalises, notes, doubts, startSeconds, startNs, slotNs } = data;
    Object.assign(this, { title, baseTitle, normalises, notes, doubts });
    Object.assign(this, { startSeconds, startNs, slotNs });
    this.sources = data.sources; // by a frame's file; empty unless they were asked for
    this.sourceContext = data.sourceContext;
    this.compares = baseTitle !== null;
    this.events = data.events.length ? data.events : [{ name: "samples", unit: "count" }];

    // Whatever a box can stand for. A key is an index in this list.
    const other = name => ({ name, module: "", isFunction: false });
    this.names = [
      ...data.functions.map(entry => ({
        ...entry,
        isFunction: true,
        isWait: !entry.module && WAITS.includes(entry.name),
      })),
      ...data.commands.map(command => other(command || "[unnamed]")),
      other("all"),
    ];
    this.functionCount = data.functions.length;
    this.parts = records(columns.roots, (event, command, pid, tid, slot) => ({
      event: event - 1,
      command: this.functionCount + command,
      pid: pid | 0,
      tid: tid | 0,
      slot,
      isBase: false,
    }));
    if (this.compares)
      this.parts = this.parts.concat(this.parts.map(part => ({ ...part, isBase: true })));
    this.frames = records(columns.frames, (key, flags, file, line) => ({ key, flags, file, line }));
    this.readNodes(columns);
    this.readShares(columns);
  }

  readNodes({ rises, labels }) {
    const size = (this.size = labels.length + 1);
    const parent = (this.parent = new Int32Array(size).fill(-1));
    const end = (this.end = new Int32Array(size).fill(size)); // of the node's subtree
    const key = (this.key = new Int32Array(size).fill(this.names.length - 1));
    const frame = (this.frame = new Int32Array(size)); // unless it is a command
    const flags = (this.flags = new Uint16Array(size));
    const quality = (this.quality = new Uint8Array(size));
    for (let node = 1; node < size; node++) {
      let above = node - 1;
      for (let rise = rises[node - 1]; rise > 0; rise--, above = parent[above]) end[above] = node;
      const label = labels[node - 1];
      parent[node] = above;
      frame[node] = label;
      key[node] = above ? this.frames[label].key : this.functionCount + label;
      flags[node] = above ? this.frames[label].flags : 0;
      quality[node] = Math.max(quality[above], qualityOf(flags[node]));
    }
  }

  readShares({ shareNodes, shareParts, shareWeights, shareCounts }) {
    const nodes = new Int32Array(shareNodes);
    const parts = new Int32Array(shareParts);
    const partWeights = new Float64Array(this.parts.length);
    const partWaits = partWeights.slice();
    const isWait = Uint8Array.from(this.names, names => names.isWait);
    for (let i = 0; i < nodes.length; i++) {
      if (i && !nodes[i]) parts[i] += parts[i - 1];
      if (i) nodes[i] += nodes[i - 1];
      partWeights[parts[i]] += shareWeights[i];
      if (isWait[this.key[nodes[i]]]) partWaits[parts[i]] += shareWeights[i];
    }
    this.shares = { nodes, parts, weights: shareWeights, counts: shareCounts };
    this.parts.forEach((part, i) =>
      Object.assign(part, { weight: partWeights[i], waited: partWaits[i] }),
    );
  }

  /** When a slot starts, in seconds as --time takes them. */
  slotTime(slot) {
    const ns = this.startNs + slot * this.slotNs;
    const decimals = this.slotNs % 1e6 === 0 ? 3 : this.slotNs % 1e3 === 0 ? 6 : 9;
    const fraction = `${ns % 1e9}`.padStart(9, "0").slice(0, decimals);
    return `${this.startSeconds + Math.floor(ns / 1e9)}.${fraction}`;
  }
}
