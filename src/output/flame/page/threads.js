// The commands and threads of one event, for the menu and the strip.

/** An id is "" for all, a command's key, or that with a thread's IDs: "12/4100/4101". */
const threadId = part => `${part.command}/${part.pid}/${part.tid}`;
const isOfThread = (part, id) => !id || id === `${part.command}` || id === threadId(part);

/** Groups the parts as { id, parts, weight }, the heaviest first. */
function groupParts(parts, idOf) {
  const groups = new Map();
  for (const part of parts) {
    const id = idOf(part);
    if (!groups.has(id)) groups.set(id, { id, parts: [], weight: 0 });
    groups.get(id).parts.push(part);
    groups.get(id).weight += part.weight;
  }
  return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

class Threads {
  constructor(profile, eventIndex) {
    const parts = profile.parts.filter(
      part => part.event === eventIndex && !part.isBase && part.weight,
    );
    this.whole = parts.reduce((sum, part) => sum + part.weight, 0);
    this.commands = groupParts(parts, part => `${part.command}`);
    for (const command of this.commands) {
      command.name = profile.names[command.id].name;
      command.threads = groupParts(command.parts, threadId);
      for (const thread of command.threads) {
        const [{ pid, tid }] = thread.parts;
        thread.name = tid < 0 ? command.name : `${command.name} ${pid}/${tid}`;
        if (command.threads.length === 1) thread.id = command.id;
      }
    }
    this.all = this.commands
      .flatMap(command => command.threads)
      .sort((a, b) => b.weight - a.weight);
  }

  has(id) {
    return [...this.commands, ...this.all].some(group => group.id === id);
  }

  /** Offers each command, and its threads if it has several. */
  fillMenu(menu) {
    const option = (indent, { id, name, weight }) =>
      new Option(`${indent}${name} (${percent(weight, this.whole)})`, id);
    menu.replaceChildren(new Option("All threads", ""));
    for (const command of this.commands) {
      menu.add(option("", command));
      if (command.threads.length > 1)
        for (const thread of command.threads) menu.add(option("\u2003", thread));
    }
  }
}
