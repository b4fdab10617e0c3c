import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { formatShape } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { type Described, signatureOf } from '../ui/signature.ts';
import { otherWeightsOf } from '../ui/tensors.ts';
import { Facts } from './Facts.tsx';
import { Metadata } from './Metadata.tsx';
import { Operators } from './Operators.tsx';

/** Sequences, maps and optional values have no shape to tell. */
const shapeOf = ({ type, dims }: Described) => (dims ? formatShape(dims) : type.includes('(') ? '' : 'any shape');

function Values({ title, values, empty }: { title: string; values: Described[]; empty: string }) {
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
                  <td class="mono shape">{shapeOf({ name, type, dims })}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Capped>
    </Card>
  );
}

export function Overview({ model }: { model: OpenModel }) {
  const { info } = model;
  const { inputs, outputs } = signatureOf(model);
  const otherWeights = otherWeightsOf(info);
  const hasGraph = info.format !== 'checkpoint';
  const empty = info.format === 'torchscript' && info.flops === null ? 'The file does not say.' : 'None.';
  return (
    <>
      <Facts info={info} />
      {hasGraph && (
        <div class="columns">
          <Values title="Inputs" values={inputs} empty={empty} />
          <Values title="Outputs" values={outputs} empty={empty} />
        </div>
      )}
      <Metadata info={info} />
      {otherWeights.length > 0 && <Values title="Weights that cannot be read" values={otherWeights} empty="" />}
      {hasGraph && <Operators title="Operators in the file" operators={info.operators} />}
    </>
  );
}
