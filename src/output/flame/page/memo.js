// Saves doing a step again when nothing that it depends on has changed.

/** keep(name, inputs, make) gives the last result of make() under that name, if for these inputs. */
function makeMemo() {
  const kept = new Map();
  return (name, inputs, make) => {
    if (!kept.get(name)?.inputs.every((input, i) => input === inputs[i]))
      kept.set(name, { inputs, result: make() });
    return kept.get(name).result;
  };
}
