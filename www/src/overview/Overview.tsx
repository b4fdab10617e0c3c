import type { ModelInfo, ValueInfo } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { counted } from '../ui/counts.ts';
import { formatBytes, formatCount, formatShape } from '../ui/format.ts';
import { FORMAT_NAMES, type OpenModel } from '../ui/model.ts';
import { Operators } from './Operators.tsx';

type Listed = Omit<ValueInfo, 'type'> & { type: string };

const othersOf = (info: ModelInfo, wanted: string) => info.otherValues.filter(({ role }) => role === wanted);

function Values({ title, values, empty }: { title: string; values: Listed[]; empty: string }) {
  return (
    <Card title={title}>
      {values.length === 0 && <p class="muted">{empty}</p>}
      <Capped items={values} step={20}>
        {(shown) => (
          <table hidden={shown.length === 0}>
            <tbody>
              {shown.map(({ name, type, dims }) => (
                <tr key={name}>
                  <th scope="row" class="mono">
                    {name}
                  </th>
                  <td>
                    <span class="badge">{type}</span>
                  </td>
                  <td class="mono shape">{formatShape(dims)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Capped>
    </Card>
  );
}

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

function factsOf(info: ModelInfo): [title: string, value: string, note: string][] {
  const otherWeights = othersOf(info, 'weight');
  const facts: ReturnType<typeof factsOf> = [
    ['Format', FORMAT_NAMES[info.format], info.producer],
    [
      'Parameters',
      formatCount(info.parameters),
      `in ${counted(info.weights.length + otherWeights.length, 'tensor')}, buffers included`,
    ],
    ['Size', formatBytes(info.size), 'of the file'],
    ['FLOPs', info.flops === null ? '–' : formatFlops(info.flops), flopsNote(info)],
    ['Nodes', info.graph.nodes.length.toLocaleString('en'), `of ${counted(info.operators.length, 'operator')}`],
  ];
  return info.format === 'checkpoint' ? facts.slice(0, 3) : facts;
}

export function Overview({ model: { info } }: { model: OpenModel }) {
  const empty = info.format === 'torchscript' && info.flops === null ? 'The file does not say.' : 'None.';
  return (
    <>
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
      {info.format !== 'checkpoint' && (
        <>
          <div class="columns">
            <Values title="Inputs" values={[...info.inputs, ...othersOf(info, 'input')]} empty={empty} />
            <Values title="Outputs" values={[...info.outputs, ...othersOf(info, 'output')]} empty={empty} />
          </div>
          {othersOf(info, 'weight').length > 0 && (
            <Values title="Weights that cannot be read" values={othersOf(info, 'weight')} empty="" />
          )}
          <Operators title="Operators in the file" operators={info.operators} />
        </>
      )}
    </>
  );
}
