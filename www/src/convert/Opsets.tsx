import type { ModelInfo } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { forPage } from '../ui/messages.ts';

type Support = ModelInfo['opsets'][number];

const LISTED_MODULES = 4;

function places(modules: string[]): string {
  const others = modules.length - LISTED_MODULES;
  return modules.slice(0, LISTED_MODULES).join(', ') + (others > 0 ? ` and ${others} more` : '');
}

/** Neighbouring opsets that fail for the same reasons. */
function blockedRanges(opsets: Support[]): { first: number; last: number; blockers: Support['blockers'] }[] {
  const ranges: ReturnType<typeof blockedRanges> = [];
  for (const { opset, blockers } of opsets.filter(({ converts }) => !converts)) {
    const before = ranges.at(-1);
    if (before && JSON.stringify(before.blockers) === JSON.stringify(blockers)) before.last = opset;
    else ranges.push({ first: opset, last: opset, blockers });
  }
  return ranges;
}

export function Opsets({
  opsets,
  value,
  onChange,
}: {
  opsets: Support[];
  value: number;
  onChange(opset: number): void;
}) {
  const ranges = blockedRanges(opsets);
  return (
    <Card title="Opset" aside={<span class="muted">18 suits most runtimes. Go lower for an old one.</span>}>
      <fieldset class="opsets" aria-label="Opset">
        {opsets.map(({ opset, converts }) => (
          <label key={opset} data-converts={converts}>
            <input
              type="radio"
              name="opset"
              class="visually-hidden"
              checked={opset === value}
              onChange={() => onChange(opset)}
            />
            {opset}
            <span class="visually-hidden">{converts ? '' : ', blocked'}</span>
          </label>
        ))}
      </fieldset>
      {opsets.length === 0 && <p class="muted">Not checked yet.</p>}
      {opsets.length > 0 && ranges.length === 0 && <p class="muted">The model converts at every opset.</p>}
      {ranges.map(({ first, last, blockers }) => (
        <div key={first} class="blockers">
          <h3>{first === last ? `Opset ${first} is` : `Opsets ${first} to ${last} are`} blocked by</h3>
          <Capped items={blockers} step={12}>
            {(shown) => (
              <ul>
                {shown.map(({ operator, modules }) => (
                  <li key={operator}>
                    <code>{forPage(operator)}</code> <span class="muted">in {places(modules)}</span>
                  </li>
                ))}
              </ul>
            )}
          </Capped>
        </div>
      ))}
    </Card>
  );
}
