//! The table of regions against a plain array of pages.

use crate::policy::{Kind, Region, Regions, State};
use crate::units::{KIB, Span};

const PAGE: usize = 4 * KIB;

#[test]
fn the_table_says_of_each_page_what_was_last_said_of_it() {
    let (mut random, mut table, mut pages) = (fastrand::Rng::with_seed(1), Box::new(Regions::new()), [None; 300]);
    for _ in 0..5000 {
        let first = random.usize(..pages.len());
        let range = first..pages.len().min(first + random.usize(..40));
        let span = Span::at(first * PAGE, range.len() * PAGE);
        let state = random.choice([State::Fresh, State::Small, State::Used]).unwrap();
        match random.u8(..3) {
            0 => {
                table.add(Region::new(span, Kind::Mmap, state));
                pages[range].iter_mut().for_each(|page| *page = page.or(Some(state)));
            }
            1 => {
                table.edit(span, &mut |region| region.state = state);
                pages[range].iter_mut().for_each(|page| *page = page.and(Some(state)));
            }
            _ => {
                table.remove(span);
                pages[range].fill(None);
            }
        }
        assert!(pages.iter().enumerate().all(|(index, &page)| table.at(index * PAGE).map(|it| it.state) == page));
        assert_eq!(table.all().len(), pages.chunk_by(|a, b| a == b).filter(|run| run[0].is_some()).count());
        assert_eq!(table.totals.mapped, pages.iter().flatten().count() * PAGE);
        assert_eq!(table.totals.huge, pages.iter().filter(|&&page| page == Some(State::Used)).count() * PAGE);
    }
}

#[test]
fn a_full_table_forgets_short_ranges_and_keeps_its_huge_pages() {
    let (mut table, huge) = (Box::new(Regions::new()), Span::at(0, 512 * PAGE));
    table.add(Region::new(huge, Kind::Mmap, State::Used));
    for index in 1000..20_000 {
        table.add(Region::new(Span::at(2 * index * PAGE, PAGE), Kind::Pack, State::Fresh));
    }
    assert_eq!(table.at(0).map(|region| region.span), Some(huge));
    assert_eq!(table.totals.mapped, table.all().iter().map(|region| region.span.len()).sum::<usize>());
}
