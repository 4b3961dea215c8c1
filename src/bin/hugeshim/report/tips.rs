//! What is most worth trying next, and at what risk.

use super::render::matters;
use super::summary::Summary;
use crate::cause::USUAL_RISK;
use crate::text;

const MOST_TIPS: usize = 2;
/// A tip is worth the share of memory that it concerns. Another allocator gains about as much as huge pages for this share.
const ALLOCATOR_WORTH: f64 = 0.5;

/// The most valuable first. Each ends with a line for its risk.
pub fn best(summary: &Summary) -> Vec<String> {
    let misses = summary.total.causes.iter().filter(|miss| matters(miss) && miss.cause.is_in_users_hands());
    let mut tips: Vec<_> = misses
        .map(|miss| {
            let (name, risk) = (text::name(&miss.cause.cause), miss.cause.risk.unwrap_or(USUAL_RISK));
            (miss.share, format!("{name} -> {}\nRisk: {risk}", miss.cause.remedy))
        })
        .collect();
    tips.extend(allocator(summary).map(|tip| (ALLOCATOR_WORTH, tip)));
    tips.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    tips.into_iter().take(MOST_TIPS).map(|(_, tip)| tip).collect()
}

pub fn allocator(summary: &Summary) -> Option<String> {
    if summary.on_glibc_malloc.is_empty() {
        return None;
    }
    Some(format!(
        "Most of the memory of {} is in glibc's malloc. Try --allocator mimalloc, or let `hugeshim tune` choose.\n\
         Risk: mimalloc keeps freed memory, so a program may hold several times as much. `hugeshim ab` shows that.",
        text::names(&summary.on_glibc_malloc)
    ))
}
