// A sortable table of thousands of rows, one of which is chosen. Every cell is shown as text.
const PAGE_ROWS = 100;
const collator = new Intl.Collator(document.documentElement.lang || undefined, { numeric: true });

export default {
  template: `
    <div class="listing">
      <div class="rows" ref="box">
        <table>
          <thead><tr>
            <th v-for="([text, small, , style], at) in header" :class="style" :aria-sort="sorting(at)">
              <button @click="sortBy(at)">{{ text }}<small>{{ small }}</small></button>
            </th>
          </tr></thead>
          <tbody @keydown="step">
            <tr v-for="([key, , cells], at) in shown" :key="key" :aria-selected="key === chosen"
                :tabindex="key === chosen || !at ? 0 : -1"
                @click="$emit('choose', key)" @keydown.enter="$emit('choose', key)">
              <td v-for="[text, small, , style] in cells" :class="style">
                <span>{{ text }}</span><small v-if="small">{{ small }}</small>
              </td>
            </tr>
          </tbody>
        </table>
        <p v-if="!shown.length" class="quiet">{{ none }}</p>
      </div>
      <q-pagination v-if="pages > 1" v-model="page" :max="pages" :max-pages="7" size="sm" direction-links />
      <div class="note quiet">{{ note }}</div>
    </div>`,
  props: { header: Array, rows: Array, note: String, none: String },
  data: () => ({ chosen: null, zone: null, column: null, direction: 1, page: 1 }),
  computed: {
    sorted() {
      const rows = this.rows.filter(([, zone]) => this.zone === null || zone === this.zone);
      if (this.column === null || this.column >= this.header.length) return rows;
      return rows.sort((...pair) => {
        const [one, other] = pair.map((row) => row[2][this.column][2]);
        if (one === null || other === null) return (one === null) - (other === null);
        return this.direction * (typeof one === "string" ? collator.compare(one, other) : one - other);
      });
    },
    pages() {
      return Math.ceil(this.sorted.length / PAGE_ROWS);
    },
    shown() {
      return this.sorted.slice((this.page - 1) * PAGE_ROWS, this.page * PAGE_ROWS);
    },
  },
  watch: {
    sorted: "reveal",
    chosen: "reveal",
    page() {
      this.$refs.box.scrollTop = 0;
    },
  },
  mounted() {
    // A row cannot be scrolled to while its tab is hidden.
    new IntersectionObserver(this.reveal).observe(this.$el);
  },
  methods: {
    choose(key, zone) {
      Object.assign(this, { chosen: key, zone });
    },
    async reveal() {
      const position = this.sorted.findIndex(([key]) => key === this.chosen);
      this.page = Math.floor(Math.max(position, 0) / PAGE_ROWS) + 1;
      await this.$nextTick();
      this.$el.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
    },
    sortBy(column) {
      this.direction = this.column === column ? -this.direction : 1;
      this.column = column;
    },
    sorting(column) {
      return column === this.column ? (this.direction > 0 ? "ascending" : "descending") : null;
    },
    step(event) {
      const { nextElementSibling: ArrowDown, previousElementSibling: ArrowUp } = event.target;
      const row = { ArrowDown, ArrowUp }[event.key];
      if (!row) return;
      event.preventDefault();
      row.focus();
    },
  },
};
