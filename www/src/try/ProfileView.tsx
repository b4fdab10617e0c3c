import type { Profile } from 'lowtorch';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { counted } from '../ui/counts.ts';
import { Segmented } from '../ui/Segmented.tsx';
import type { MeanProfile } from './run.ts';

type Step = Profile['steps'][number];

interface Group {
  name: string;
  milliseconds: number;
  flops: number;
  /** A kernel has none. */
  parts: Map<string, Group>;
}

const ROWS_AT_ONCE = 30;

/** Each step ends its path with its kernel, so that the parts of a module add up to it. */
const PATHS = {
  module: ({ module }: Step) => (module ? module.split('.') : []),
  kernel: () => [],
};

function treeOf({ steps }: Profile, pathOf: (step: Step) => string[]): Group {
  const empty = (name: string): Group => ({ name, milliseconds: 0, flops: 0, parts: new Map() });
  const root = empty('');
  for (const step of steps) {
    const path = pathOf(step);
    let group = root;
    for (const [depth, name] of [...path, step.kernel].entries()) {
      // A module may have the name of a kernel.
      const key = depth < path.length ? name : `.${name}`;
      const part = group.parts.get(key) ?? empty(name);
      group.parts.set(key, part);
      part.milliseconds += step.milliseconds;
      part.flops += step.flops;
      group = part;
    }
  }
  return root;
}

/** Joins a module and its only submodule, as in encoder.layer. */
function joined(group: Group): Group {
  const [only] = group.parts.values();
  return group.parts.size === 1 && only?.parts.size ? joined({ ...only, name: `${group.name}.${only.name}` }) : group;
}

const formatSpeed = ({ flops, milliseconds }: Pick<Group, 'flops' | 'milliseconds'>) =>
  flops > 0 && milliseconds > 0 ? (flops / milliseconds / 1e6).toFixed(1) : '–';

interface Props {
  group: Group;
  depth: number;
  /** The time of the whole run. */
  total: number;
  /** The time of the next row that is not a part of this group. No faster row may come before that one unasked. */
  next: number;
}

const formatTime = (milliseconds: number) =>
  milliseconds >= 0.1 || milliseconds === 0 ? milliseconds.toFixed(2) : milliseconds.toPrecision(2);

const indent = (depth: number) => ({ paddingInlineStart: `${depth * 0.9}em` });

function Row({ group, depth, total, next }: Props) {
  const share = total > 0 ? group.milliseconds / total : 0;
  const [choice, setOpen] = useState<boolean>();
  const isOpen = choice ?? (share > 0.5 && [...group.parts.values()].some((part) => part.milliseconds >= next));
  return (
    <>
      <tr>
        <th scope="row" style={indent(depth)}>
          {group.parts.size > 0 ? (
            <button type="button" class="try-fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
              {group.name}
            </button>
          ) : (
            <span class="try-kernel muted">{group.name}</span>
          )}
        </th>
        <td class="try-bar">
          <span class="share">
            <span style={{ width: `${100 * share}%` }} />
          </span>
        </td>
        <td class="number">{(100 * share).toFixed(0)}%</td>
        <td class="number">{formatTime(group.milliseconds)}</td>
        <td class="number">{formatSpeed(group)}</td>
      </tr>
      {isOpen && <Rows group={group} depth={depth + 1} total={total} next={choice ? 0 : next} />}
    </>
  );
}

function Rows({ group, depth, total, next }: Props) {
  const parts = [...group.parts].sort(([, a], [, b]) => b.milliseconds - a.milliseconds);
  const [extra, setExtra] = useState(0);
  const slowEnough = parts.filter(([, part]) => part.milliseconds >= next).length;
  const shown = parts.slice(0, Math.min(slowEnough, ROWS_AT_ONCE) + extra);
  const left = parts.length - shown.length;
  return (
    <>
      {shown.map(([key, part], index) => (
        <Row
          key={key}
          group={joined(part)}
          depth={depth}
          total={total}
          next={shown[index + 1]?.[1].milliseconds ?? next}
        />
      ))}
      {left > 0 && (
        <tr>
          <td colSpan={5} style={indent(depth)}>
            <button type="button" class="quiet" onClick={() => setExtra(extra + ROWS_AT_ONCE)}>
              Show {left > ROWS_AT_ONCE ? `${ROWS_AT_ONCE} more of ${left}` : `${left} more`}
            </button>
          </td>
        </tr>
      )}
    </>
  );
}

export function ProfileView({ profile }: { profile: MeanProfile }) {
  const [by, setBy] = useState<keyof typeof PATHS>('module');
  const tree = useMemo(() => treeOf(profile, PATHS[by]), [profile, by]);
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => void heading.current?.scrollIntoView({ block: 'nearest' }), [profile]);
  const { milliseconds, steps, gflops, runs } = profile;
  return (
    <section class="card" aria-label="Profile">
      <div class="row spread">
        <div>
          <h2 ref={heading}>Where the time goes</h2>
          <p class="try-note">
            {formatTime(milliseconds)} ms in {counted(steps.length, 'step')}
            {gflops > 0 && `, at ${formatSpeed(profile)} GFLOP/s`}.
            {runs > 1 && ` That is the mean of ${counted(runs, 'run')}.`}
          </p>
        </div>
        <Segmented
          label="Group the time"
          choices={{ module: 'By module', kernel: 'By kernel' }}
          value={by}
          onChange={setBy}
        />
      </div>
      <table class="try-profile">
        <thead>
          <tr>
            <th scope="col">{by === 'module' ? 'Module' : 'Kernel'}</th>
            <td class="try-bar" />
            {['Share', 'ms', 'GFLOP/s'].map((title) => (
              <th key={title} scope="col" class="number">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <Rows key={by} group={tree} depth={0} total={milliseconds} next={0} />
        </tbody>
      </table>
    </section>
  );
}
