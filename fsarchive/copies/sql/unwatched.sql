-- The hashed files that an edit could leave looking the same, and that may match a file on the other side.
select parent, name, size, sparse_digest is not null from ($files)
where $seen and digest is not null and doubt is null and size > 0
  and $unwatched
  and ($holds_match or size in (from $sizes) or exists (from $sizes where size is null))
order by parent, name
