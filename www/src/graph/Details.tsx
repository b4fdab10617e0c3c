import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import { counted } from '../ui/counts.ts';
import { formatShape } from '../ui/format.ts';
import { CATEGORIES } from './categories.ts';
import type { Drawing, Explorer } from './explorer.ts';
import { placeOf, printable, printableLines } from './labels.ts';
import { ancestorsOf, type Graph, type GraphNode, type Item, nodeKey, operandsOf, subgraphsOf } from './tree.ts';
import { valuesOf } from './values.ts';

const MAX_ROWS = 100;

function Section<Row>({
  title,
  rows,
  children,
}: {
  title: string;
  rows: Row[];
  children(row: Row): ComponentChildren;
}) {
  if (rows.length === 0) return null;
  return (
    <div>
      <h3>{title}</h3>
      <ul aria-label={title}>
        {rows.slice(0, MAX_ROWS).map((row, index) => (
          <li key={index}>{children(row)}</li>
        ))}
        {rows.length > MAX_ROWS && <li class="muted">and {rows.length - MAX_ROWS} more</li>}
      </ul>
    </div>
  );
}

export function NodeLinks({ title, nodes, onShow }: { title: string; nodes: GraphNode[]; onShow(key: string): void }) {
  return (
    <Section title={title} rows={nodes}>
      {({ name, operator }) => (
        <>
          <button
            type="button"
            class="graph-link"
            onClick={({ currentTarget }) => {
              // The link goes away, and the focus must not go with it.
              const panel = currentTarget.closest('section');
              panel?.focus({ preventScroll: true });
              panel?.scrollTo(0, 0);
              onShow(nodeKey(name));
            }}
          >
            {printable(operator)}
          </button>
          <span class="muted">{printable(name)}</span>
        </>
      )}
    </Section>
  );
}

interface Props {
  explorer: Explorer;
  drawing: Drawing;
  item: Item;
  /** What it became or came from. */
  children: ComponentChildren;
}

/** A module goes by its whole path, since its last part may be a bare number. */
export const nameOf = ({ kind, module, title }: Item) => printable(kind === 'module' ? module : title);

/** The values that an item takes, and those that it gives. */
function endsOf(graph: Graph, { kind, index, value = '' }: Item): { inputs: string[]; outputs: string[] } {
  const node = kind === 'node' ? graph.nodes[index] : undefined;
  if (node) return { inputs: operandsOf(node, graph, subgraphsOf(graph).get(node.name)), outputs: node.outputs };
  const subgraph = kind === 'subgraph' ? graph.subgraphs[index] : undefined;
  return subgraph ?? { inputs: kind === 'output' ? [value] : [], outputs: kind === 'input' ? [value] : [] };
}

export function Details({ explorer, drawing: { graph, items, unfolded }, item, children }: Props) {
  const { types, weights, literals, elements } = useMemo(() => valuesOf(graph), [graph]);
  const { inputs, outputs } = useMemo(() => endsOf(graph, item), [graph, item]);
  const { kind, index, held, unsupported } = item;
  const node = kind === 'node' ? graph.nodes[index] : undefined;
  const sharing = (names: string[], side: 'inputs' | 'outputs') => {
    const wanted = new Set(names.filter(Boolean));
    return graph.nodes.filter((other) => other[side].some((name) => wanted.has(name)));
  };
  const parent = ancestorsOf(items, item).find((group) => group.kind !== 'subgraph');
  const facts = Object.entries({ Name: node?.name, Module: item.module, Holds: held > 0 && counted(held, 'node') });

  const pair = (name: string, value: string) => (
    <>
      <span class="muted">{printable(name)}</span>
      <span class="graph-text">{printableLines(value)}</span>
    </>
  );
  const valueRow = (name: string) => {
    const { type = '', dims } = types.get(name) ?? {};
    const text = elements.get(name);
    return (
      <>
        {pair(name || '(none)', dims ? `${type} ${formatShape(dims)}` : type)}
        {text !== undefined && <span class="mono graph-elements">{printable(text)}</span>}
      </>
    );
  };
  return (
    <>
      <div class="row spread">
        <h2 class="mono">{nameOf(item)}</h2>
        {unsupported > 0 ? (
          <span class="badge bad">{node && !node.supported ? 'unsupported' : `${unsupported} unsupported`}</span>
        ) : (
          <span class="badge">{kind}</span>
        )}
      </div>
      <Section title="About" rows={facts.filter(([, value]) => value)}>
        {([name, value]) => pair(name, `${value}`)}
      </Section>
      {children}
      <Section title="Attributes" rows={node?.attributes ?? []}>
        {({ name, value }) => pair(name, value)}
      </Section>
      <Section title="Inputs" rows={inputs.filter((name) => !weights.has(name))}>
        {valueRow}
      </Section>
      <Section title="Weights" rows={inputs.filter((name) => weights.has(name) && !literals.has(name))}>
        {valueRow}
      </Section>
      <Section title="Constants" rows={inputs.filter((name) => literals.has(name))}>
        {valueRow}
      </Section>
      <Section title="Outputs" rows={outputs}>
        {valueRow}
      </Section>
      <NodeLinks title="Fed by" nodes={sharing(inputs, 'outputs')} onShow={explorer.show} />
      <NodeLinks title="Feeds" nodes={sharing(outputs, 'inputs')} onShow={explorer.show} />
      <div class="row">
        {held > 0 && kind !== 'subgraph' && (
          <button type="button" onClick={() => explorer.toggle(item.key)}>
            {unfolded.includes(item.key) ? 'Fold' : 'Unfold'}
          </button>
        )}
        {parent && unfolded.includes(parent.key) && (
          <button type="button" onClick={() => explorer.toggle(parent.key)}>
            Fold {printable(parent.kind === 'module' ? placeOf(parent, items) : parent.title)}
          </button>
        )}
      </div>
    </>
  );
}

const KEYS = {
  'Drag, arrows': 'Pan',
  'Wheel, + −': 'Zoom',
  'Shift+wheel': 'Scroll',
  'N, P': 'Next, previous node',
  Enter: 'Unfold or fold',
};

/** What the panel shows while nothing is picked. */
export function Legend() {
  return (
    <>
      <h2 class="visually-hidden">Help</h2>
      <p class="muted">Pick a node to see its attributes and shapes. Pick a module to unfold it.</p>
      <Section title="Controls" rows={Object.entries(KEYS)}>
        {([keys, action]) => (
          <>
            <span class="muted">{keys}</span>
            <span>{action}</span>
          </>
        )}
      </Section>
      <div class="graph-legend">
        {Object.entries(CATEGORIES).map(([name, { colour }]) => (
          <span key={name} style={{ background: colour }}>
            {name}
          </span>
        ))}
      </div>
    </>
  );
}
