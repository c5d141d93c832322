select path, 'has no files, as the listing has only folders' as message from $folders
where not exists (from $listed where kind <> 'dir') and exists (from $merged offset 1)
