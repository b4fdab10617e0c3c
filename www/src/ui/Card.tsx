import type { ComponentChildren } from 'preact';

interface Props {
  title: string;
  /** Shown beside the title. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, aside, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <div class="row spread">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}
