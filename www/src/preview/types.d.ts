export type PreviewTab = 'overview' | 'graph' | 'try';

/** Shows a model's overview and graph, and lets the reader run it. Each property mirrors its attribute. */
export interface LowtorchPreviewElement extends HTMLElement {
  /** The URL of a `.pt2`, TorchScript or `.onnx` file. */
  src: string;
  /** `auto` follows the reader's system. */
  theme: 'auto' | 'light' | 'dark';
  /** It follows the reader's choice too. */
  tab: PreviewTab;
}

declare global {
  interface HTMLElementTagNameMap {
    'lowtorch-preview': LowtorchPreviewElement;
  }
}
