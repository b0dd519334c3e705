; r25..r22 + r21..r18 => r25..r22.
; Biased exponents from 32 to 253 can give neither a subnormal number nor, before rounding, an overflow.
	movw r26, r24
	lsl r26
	rol r27
	movw r30, r20
	lsl r30
	rol r31
	subi r27, 32
	cpi r27, 222
	brsh 9f
	subi r31, 32
	cpi r31, 222
	brlo 1f
9:	jmp __addsf3
; The larger magnitude goes first.
1:	cp r22, r18
	cpc r23, r19
	cpc r26, r30
	cpc r27, r31
	brsh 1f
	movw r0, r22
	movw r22, r18
	movw r18, r0
	movw r0, r24
	movw r24, r20
	movw r20, r0
	mov r0, r27
	mov r27, r31
	mov r31, r0
	clr r1
; The smaller is shifted down into r26, whose lowest bit also tells of all that falls off.
1:	ori r20, 0x80
	clr r26
	sub r31, r27
	breq 3f
	cpi r31, -7
	brsh 2f
	cpi r31, -25
	brlo 8f
1:	cpse r26, r1
	ori r18, 1
	mov r26, r18
	mov r18, r19
	mov r19, r20
	clr r20
	subi r31, -8
	breq 3f
	cpi r31, -7
	brlo 1b
2:	clr r30
1:	lsr r20
	ror r19
	ror r18
	ror r26
	adc r30, r1
	inc r31
	brne 1b
	cpse r30, r1
	ori r26, 1
3:	ori r24, 0x80
	bst r25, 7
	eor r21, r25
	brmi 4f
	add r22, r18
	adc r23, r19
	adc r24, r20
	brcc 5f
	ror r24
	ror r23
	ror r22
	ror r26
	inc r27
	brcc 5f
	ori r26, 1
	rjmp 5f
; Equal magnitudes give +0.
6:	clr r25
8:	ret
4:	neg r26
	sbc r22, r18
	sbc r23, r19
	sbc r24, r20
	brmi 5f
	breq 6b
1:	dec r27
	lsl r26
	rol r22
	rol r23
	rol r24
	brpl 1b
5:	subi r27, -32
	lsl r24
	mov r25, r27
	lsr r25
	ror r24
	bld r25, 7
; Half way goes to the even neighbour.
	lsl r26
	brcc 2f
	brne 1f
	sbrs r22, 0
	ret
1:	subi r22, -1
	sbci r23, -1
	sbci r24, -1
	sbci r25, -1
2:	ret
