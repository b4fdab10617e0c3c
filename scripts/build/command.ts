import { Command, Option } from 'commander';
import { VARIANTS } from './wasm.ts';

/** The command line of a script that builds first. Its options fit `BuildMode`. */
export function buildingCommand(name: string): Command {
  return new Command(`npm run ${name} --`)
    .option('--quick', "build with cargo's quick profile, and without wasm-opt")
    .addOption(new Option('--only <variant>', 'work on one SIMD variant').choices(VARIANTS));
}
