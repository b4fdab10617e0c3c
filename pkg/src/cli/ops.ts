import { chooseEngine } from '../engines.ts';
import { perform } from '../job.ts';
import type { Command } from './command.ts';

export const opsCommand: Command = {
  about: 'List the PyTorch operators that convert',
  takesModel: false,
  flags: {},
  async execute() {
    const names = await perform({ kind: 'operators' }, { engine: await chooseEngine() });
    return { data: names, lines: names };
  },
};
