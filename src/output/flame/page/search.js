// What a search matches: functions by their names or their modules', and commands.

class Search {
  /** `text` is any part of a name, in any letter case, or a /regex/. */
  constructor(selection, text) {
    const { names } = selection.profile;
    const pattern = /^\/(.+)\/$/.exec(text)?.[1];
    const lowered = text.toLowerCase();
    let test = name => name.toLowerCase().includes(lowered);
    try {
      const expression = pattern && new RegExp(pattern);
      if (expression) test = name => expression.test(name);
    } catch {
      this.isFaulty = true;
      test = () => false;
    }
    this.matches = Uint8Array.from(
      names,
      ({ name, module }) => test(name) || (module && test(module)),
    );
    this.matches[names.length - 1] = false;
    this.weigh(selection);
  }

  /** Finds, for each node, the weight of the stacks that hold a match there or further in. */
  weigh({ profile: { size, parent, key }, now }) {
    const { matches } = this;
    const within = (this.within = new Float64Array(size));
    for (let node = size - 1; node > 0; node--) {
      if (matches[key[node]]) within[node] = now.total[node];
      within[parent[node]] += within[node];
    }
    this.weight = within[0];
  }
}
