import type { ModelInfo } from 'lowtorch';
import { counted } from '../ui/counts.ts';
import { formatBytes, formatCount } from '../ui/format.ts';
import { FORMAT_NAMES } from '../ui/model.ts';
import { bytesOf, countsOf } from '../ui/tensors.ts';

type Fact = [title: string, value: string, note: string];

const siPrefixed = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

function formatFlops(flops: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(flops, 1)) / 3), 5);
  return `${siPrefixed.format(flops / 1000 ** power)}${['', 'K', 'M', 'G', 'T', 'P'][power]}`;
}

function flopsNote({ flops, dynamicSizes, opsets }: ModelInfo): string {
  if (flops === null) return opsets.length > 0 ? 'known once it converts' : 'not counted yet';
  const sizes = dynamicSizes.slice(0, 4).map(({ name, example }) => `${name} = ${example ?? 1}`);
  return sizes.length > 0 ? `a run, at ${sizes.join(', ')}` : 'a run';
}

function sizeNote({ onnx, externalData }: ModelInfo): string {
  if (!onnx || externalData.length === 0) return 'of the file';
  return `with ${formatBytes(onnx.externalDataBytes)} in ${counted(externalData.length, 'data file')}`;
}

function factsOf(info: ModelInfo): Fact[] {
  const { format, onnx, opset, flops } = info;
  const { model, optimizer } = countsOf(info);
  const facts: Fact[] = [['Format', FORMAT_NAMES[format], info.producer]];
  if (onnx) facts.push(['Opset', `${opset ?? '–'}`, `IR version ${onnx.irVersion}`]);
  facts.push(['Parameters', formatCount(model.values), `in ${counted(model.tensors, 'tensor')}, buffers included`]);
  if (optimizer.tensors > 0) {
    facts.push(['Optimizer state', formatCount(optimizer.values), `in ${counted(optimizer.tensors, 'tensor')}`]);
  }
  facts.push(['Size', formatBytes(bytesOf(info)), sizeNote(info)]);
  if (format === 'checkpoint') return facts;
  // These take in the nodes of an ONNX file's functions.
  const nodes = info.operators.reduce((sum, { count }) => sum + count, 0);
  return [
    ...facts,
    ['FLOPs', flops === null ? '–' : formatFlops(flops), flopsNote(info)],
    ['Nodes', nodes.toLocaleString('en'), `of ${counted(info.operators.length, 'operator')}`],
  ];
}

export function Facts({ info }: { info: ModelInfo }) {
  return (
    <section aria-label="Facts">
      <dl class="facts">
        {factsOf(info).map(([title, value, note]) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd class="fact">{value}</dd>
            <dd class="muted">{note}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
