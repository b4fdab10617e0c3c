// The entry of `lowtorch/preview`. Importing it defines the element.

import { render } from 'preact';
import { Preview, TITLES } from './Preview.tsx';
import type { LowtorchPreviewElement, PreviewTab } from './types.js';

/** The build fills this in, from preview.css. */
declare const PREVIEW_CSS: string;

const NAME = 'lowtorch-preview';

function define(): void {
  // Unlike a <style> element, this needs no exception in a content security policy.
  const styles = new CSSStyleSheet();
  styles.replaceSync(PREVIEW_CSS);

  class PreviewElement extends HTMLElement implements LowtorchPreviewElement {
    static observedAttributes = ['src', 'tab'];
    readonly #root = this.attachShadow({ mode: 'open' });

    get src(): string {
      return this.getAttribute('src') ?? '';
    }

    set src(value) {
      this.setAttribute('src', value ?? '');
    }

    get theme(): LowtorchPreviewElement['theme'] {
      const theme = this.getAttribute('theme');
      return theme === 'light' || theme === 'dark' ? theme : 'auto';
    }

    set theme(value) {
      this.setAttribute('theme', value);
    }

    get tab(): PreviewTab {
      const tab = this.getAttribute('tab') ?? '';
      return Object.hasOwn(TITLES, tab) ? (tab as PreviewTab) : 'overview';
    }

    set tab(value) {
      this.setAttribute('tab', value);
    }

    connectedCallback(): void {
      this.#root.adoptedStyleSheets = [styles];
      // A property that was set before the element was defined hides its accessor.
      for (const name of ['src', 'theme', 'tab'].filter((name) => Object.hasOwn(this, name))) {
        const value: unknown = Reflect.get(this, name);
        Reflect.deleteProperty(this, name);
        Reflect.set(this, name, value);
      }
      this.#render();
    }

    disconnectedCallback(): void {
      this.#render();
    }

    attributeChangedCallback(): void {
      this.#render();
    }

    /** Views free their work and sessions when they are unmounted. */
    #render(): void {
      const { src, tab } = this;
      const choose = (chosen: PreviewTab) => this.setAttribute('tab', chosen);
      render(this.isConnected && src ? <Preview key={src} src={src} tab={tab} onTab={choose} /> : null, this.#root);
    }
  }
  customElements.define(NAME, PreviewElement);
}

// A server that renders the page imports this too, and a page may load two copies.
if (globalThis.customElements && !customElements.get(NAME)) define();
